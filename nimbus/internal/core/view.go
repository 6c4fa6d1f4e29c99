package core

import (
	"maps"
	"time"

	"github.com/gale-stream/gale/internal/control"
)

// View is what one leader has heard from supervisors and workers, and has told them.
//
// It measures time in the leader's own ticks and not on a clock. A leader that was frozen, alone
// or with its whole cluster, has not ticked, and so blames nobody when it wakes.
//
// A heartbeat or report that brings no news costs only its own reading. The cluster is looked over
// once in a tick, and when something has changed.
type View struct {
	patience, ticks uint64
	// excused is the latest tick in which a broker seemed to have failed. Whoever has not been heard
	// since gets more time, in which to find another.
	excused    uint64
	beacons    map[string]uint64
	heartbeats map[string]*heartbeat
	workers    map[control.WorkerID]*sighting
	// stages holds the tick in which each was first seen.
	stages    map[stage]uint64
	gauges    map[control.ID]*gauge
	watchdogs map[control.ID]*watchdog
	dismissed []control.WorkerID
	// futile holds the tick in which a command of each purpose last changed nothing.
	futile map[Purpose]uint64
	// announced is the revision up to which changes have been announced, and stirred says that
	// something else has happened since.
	announced uint64
	stirred   bool
}

type heartbeat struct {
	Offer
	revision, tick uint64
}

// sighting is what is known of one worker.
type sighting struct {
	process control.Process
	exit    *control.Failure
	report  *control.Report
	// tick is that of its latest report, or else of its process's start.
	tick uint64
}

// stage is a stretch in the life of a worker or, with the index wholeGeneration, of a topology.
type stage struct {
	of    control.WorkerID
	state control.State
}

const wholeGeneration = -1

// OwnBeacon is the name of the beacon that the leader sends to itself.
const OwnBeacon = ""

// NewView returns the view of a node that has just become the leader, with the state s. It gives
// up a supervisor that is silent for more than patience ticks, or nobody if that is 0.
func NewView(s *State, patience uint64) *View {
	v := &View{
		ticks: 1, excused: 1, // the last leader may have taken a broker with it
		patience: patience, announced: s.Revision, stirred: true,
		beacons: map[string]uint64{}, heartbeats: map[string]*heartbeat{},
		workers: map[control.WorkerID]*sighting{}, stages: map[stage]uint64{},
		watchdogs: map[control.ID]*watchdog{}, futile: map[Purpose]uint64{},
	}
	for name, supervisor := range s.Supervisors {
		v.heartbeats[name] = &heartbeat{Offer: supervisor.Offer}
	}
	return v
}

// silent reports whether more than limit ticks that count have passed since the given one.
func (v *View) silent(since, limit uint64) bool {
	if since < v.excused {
		since = v.excused + v.patience
	}
	return v.patience > 0 && v.ticks > since+limit
}

// Beacon notes that a node's broker works. When one falls silent, so may all who were using it.
func (v *View) Beacon(node string) { v.beacons[node] = v.ticks }

// Tick lets one [control.Period] pass, and forgets whoever is gone.
func (v *View) Tick(s *State) {
	v.ticks++
	v.stirred = true
	maps.DeleteFunc(v.beacons, func(node string, tick uint64) bool {
		lapsed := v.ticks-tick > max(v.patience/2, 2)
		if lapsed {
			v.excused = v.ticks
		}
		return lapsed && node != OwnBeacon // a leader that cannot hear itself judges nobody
	})
	maps.DeleteFunc(v.heartbeats, func(_ string, h *heartbeat) bool { return v.silent(h.tick, v.patience) })
	maps.DeleteFunc(v.workers, func(w control.WorkerID, _ *sighting) bool { return s.place(w) == nil })
	maps.DeleteFunc(v.stages, func(st stage, _ uint64) bool {
		t := s.Topologies[st.of.Submission]
		return !t.live() || t.Generation != st.of.Generation || st.of.Index != wholeGeneration && s.place(st.of) == nil
	})
	v.measure(s)
	v.watch(s)
}

// Hear takes a valid heartbeat, unless a later supervisor has its name.
func (v *View) Hear(s *State, h control.Heartbeat) {
	if old := v.heartbeats[h.Host.Name]; old != nil && old.Host.Boot > h.Host.Boot {
		return
	}
	offer := Offer{Host: h.Host, Slots: h.Slots, Platform: h.Platform, Protocol: h.Protocol, Leaving: h.Leaving, Hardware: h.Hardware}
	v.heartbeats[h.Host.Name] = &heartbeat{Offer: offer, revision: h.Revision, tick: v.ticks}
	if known := s.Supervisors[h.Host.Name]; known == nil || known.Host != h.Host || known.Leaving != h.Leaving || h.Revision < known.Revision {
		v.stirred = true
	}
	runs := func(w control.WorkerID) bool { place := s.place(w); return place != nil && place.Host == h.Host }
	for _, p := range h.Processes {
		if runs(p.Worker) {
			seen := v.sight(p.Worker)
			if seen.process.PID == 0 {
				seen.tick = v.ticks
			}
			seen.process = p
		}
	}
	for _, exit := range h.Exited {
		if runs(exit.Worker) {
			v.sight(exit.Worker).exit, v.stirred = &exit, true
		}
	}
}

// Note takes a worker's report, unless it has been overtaken. A worker that has no place is dismissed.
func (v *View) Note(s *State, r control.Report) {
	if s.place(r.Worker) == nil {
		v.dismissed = append(v.dismissed, r.Worker)
		return
	}
	seen := v.sight(r.Worker)
	old := seen.report
	if seen.tick = v.ticks; old != nil && (old.Phase > r.Phase || countOf(&old.Stats).after(countOf(&r.Stats))) {
		return
	}
	seen.report = &r
	if old == nil || old.Phase != r.Phase || old.Goal > r.Goal || old.Revision > r.Revision || v.commit(s.Topologies[r.Worker.Submission], time.Time{}) != nil {
		v.stirred = true
	}
}

func (v *View) sight(w control.WorkerID) *sighting {
	if v.workers[w] == nil {
		v.workers[w] = &sighting{}
	}
	return v.workers[w]
}

// report returns the latest of a worker, or nil.
func (v *View) report(w control.WorkerID) *control.Report {
	if seen := v.workers[w]; seen != nil {
		return seen.report
	}
	return nil
}

// came reports whether w has come as far as phase.
func (v *View) came(w control.WorkerID, phase control.Phase) bool {
	r := v.report(w)
	return r != nil && r.Phase >= phase && r.Phase != control.Broken
}

// reached reports whether t has workers, and all have come as far as phase.
func (v *View) reached(t *Topology, phase control.Phase) bool {
	if !t.active() {
		return false
	}
	for i := range t.Workers {
		if !v.came(t.worker(i), phase) {
			return false
		}
	}
	return true
}

// Ticks returns the least number of ticks that cover d, which must not be negative.
func Ticks(d time.Duration) uint64 {
	return (uint64(d) + uint64(control.Period) - 1) / uint64(control.Period)
}

func span(ticks uint64) time.Duration { return time.Duration(ticks) * control.Period }
