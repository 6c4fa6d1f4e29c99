package core

import (
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/stats"
)

// View is what one leader has heard from supervisors and workers, and has told them.
//
// It measures silence in the leader's own ticks and not on a clock. A leader that was frozen, alone
// or with its whole cluster, has not ticked, and so blames nobody when it wakes.
type View struct {
	patience, ticks uint64
	heartbeats      map[string]*heartbeat
	reports         map[control.WorkerID]*control.Report
	// announced is the revision up to which changes of topologies have been announced.
	announced uint64
}

type heartbeat struct {
	control.Heartbeat
	tick uint64
}

// NewView returns the view of a node that has just become the leader, with the state s. It gives
// up a supervisor that is silent for more than patience ticks, or never if that is 0.
func NewView(s *State, patience uint64) *View {
	v := &View{
		patience: patience, announced: s.Revision,
		heartbeats: map[string]*heartbeat{}, reports: map[control.WorkerID]*control.Report{},
	}
	for name, supervisor := range s.Supervisors {
		v.heartbeats[name] = &heartbeat{Heartbeat: control.Heartbeat{Host: supervisor.Host, Slots: supervisor.Slots}}
	}
	return v
}

// Tick lets one [control.Period] pass, and forgets whoever is gone.
func (v *View) Tick(s *State) {
	v.ticks++
	maps.DeleteFunc(v.heartbeats, func(_ string, h *heartbeat) bool { return v.patience > 0 && v.ticks-h.tick > v.patience })
	maps.DeleteFunc(v.reports, func(w control.WorkerID, _ *control.Report) bool { return !s.expects(w) })
}

// Hear takes a valid heartbeat, unless a later supervisor has its name.
func (v *View) Hear(h control.Heartbeat) {
	if old := v.heartbeats[h.Host.Name]; old == nil || old.Host.Boot <= h.Host.Boot {
		v.heartbeats[h.Host.Name] = &heartbeat{Heartbeat: h, tick: v.ticks}
	}
}

// Note takes a worker's report, unless it is from another generation or has been overtaken.
func (v *View) Note(s *State, r control.Report) {
	if old := v.reports[r.Worker]; s.expects(r.Worker) && (old == nil || old.Phase <= r.Phase) {
		v.reports[r.Worker] = &r
	}
}

// reached reports whether all workers of t have come as far as phase.
func (v *View) reached(t *Topology, phase control.Phase) bool {
	for i := range t.Hosts {
		if r := v.reports[t.worker(i)]; r == nil || r.Phase < phase || r.Phase == control.Broken {
			return false
		}
	}
	return true
}

func (v *View) sum(t *Topology) stats.Snapshot {
	var sum stats.Snapshot
	for i := range t.Hosts {
		if r := v.reports[t.worker(i)]; r != nil {
			sum.Add(&r.Stats)
		}
	}
	return sum
}

func (v *View) goal(t *Topology) control.Goal {
	switch {
	case t.State == control.Starting:
		return control.Open
	case v.reached(t, control.Done):
		return control.Conclude
	case t.State == control.Draining:
		return control.Drain
	default:
		return control.Run
	}
}

// Status returns what a client is told of t.
func (v *View) Status(t *Topology, now time.Time) control.Status {
	status := control.Status{ID: t.ID, State: t.State, Waiting: t.Waiting, Drained: t.Drained, Failure: t.Failure}
	for _, h := range t.Hosts {
		status.Workers = append(status.Workers, control.WorkerStatus{Supervisor: h.Name})
	}
	if t.State.Ended() {
		status.Stats, now = t.Stats, t.Ended
	} else {
		status.Stats = v.sum(t)
	}
	if !t.Started.IsZero() {
		status.Elapsed = max(0, now.Sub(t.Started))
	}
	return status
}

// News is what the leader has to send.
type News struct {
	Orders   []control.Orders
	Goals    []WorkerGoal
	Statuses []control.Status
}

// WorkerGoal is a goal with its addressee.
type WorkerGoal struct {
	Worker control.WorkerID
	Goal   control.Goal
}

// Announce returns a message for everyone who is behind s, and takes them to have arrived. If one
// is lost, its addressee's next heartbeat shows that, and it is announced again.
func (v *View) Announce(s *State, now time.Time) News {
	var news News
	for _, name := range slices.Sorted(maps.Keys(s.Supervisors)) {
		supervisor := s.Supervisors[name]
		if h := v.heartbeats[name]; h != nil && h.Host == supervisor.Host && h.Revision < supervisor.Revision {
			h.Revision = supervisor.Revision
			news.Orders = append(news.Orders, s.orders(supervisor))
		}
	}
	for _, t := range s.oldestFirst() {
		if t.Revision > v.announced {
			news.Statuses = append(news.Statuses, v.Status(t, now))
		}
		if !t.active() {
			continue
		}
		goal := v.goal(t)
		for i := range t.Hosts {
			if r := v.reports[t.worker(i)]; r != nil && r.Goal < goal {
				r.Goal = goal
				news.Goals = append(news.Goals, WorkerGoal{Worker: r.Worker, Goal: goal})
			}
		}
	}
	v.announced = s.Revision
	return news
}
