package core

import (
	"maps"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// View is what one leader has heard from supervisors and workers, and has told them.
//
// It measures time in the leader's own ticks, and not on a clock. A leader that was frozen, alone or with
// its whole cluster, has not ticked, so it times nobody out when it wakes.
//
// A heartbeat or report that brings no news costs only its own reading. The cluster is looked over
// once in a tick, and when something has changed.
type View struct {
	// timeout is how many ticks a supervisor may be silent.
	timeout, ticks uint64
	// brokerFailed is the latest tick in which a broker seemed to have failed. Silence counts only from
	// then, since whoever was using that broker has to find another.
	brokerFailed uint64
	beacons      map[string]uint64
	heartbeats   map[string]*heartbeat
	workers      map[control.WorkerID]*workerView
	permits      permits
	// timers holds the tick in which each timer started.
	timers         map[timer]uint64
	gauges         map[control.ID]*gauge
	scalers        map[control.ID]*scaler
	stallDetectors map[control.ID]*stallDetector
	judgements     map[control.ID]judgement
	attendances    map[control.ID]*attendance
	recordings     map[control.ID]*recording
	// outages holds for how many ticks each change to the state's outages has been called for.
	outages   map[state.SetOutage]uint64
	dismissed []control.WorkerID
	// suppressed holds the tick in which a command with each key was last found to be a no-op.
	suppressed map[CommandKey]uint64
	// announced is the revision up to which changes have been announced. dirty says that something has
	// happened since then that the state does not show.
	announced uint64
	dirty     bool
}

type heartbeat struct {
	state.Offer
	revision, tick uint64
	alive          []control.WorkerID
	// absences counts the calls, since then, at which NATS has said that the supervisor is not connected.
	absences int
}

// workerView is what has been heard of one worker.
type workerView struct {
	process control.Process
	exit    *control.Failure
	report  *control.Report
	// tick is when its latest report came, or else when its process started. heard is when it last asked for a permit.
	tick, heard uint64
	// worked is the latest tick in which a root of its spouts ended, or it was storing a checkpoint.
	worked uint64
}

// timer measures how long a worker or, with the index wholeGeneration, a generation has been in a state. A
// worker is Submitted while it is vacant, and Running once it is launched.
type timer struct {
	of control.WorkerID
	in control.State
}

const wholeGeneration = -1

// NewView returns the view of a node that has just become the leader, with the state s. The view gives up a
// supervisor that is silent for more than timeout ticks. If timeout is 0, it gives up nobody.
func NewView(s *state.Cluster, timeout uint64) *View {
	v := &View{
		ticks: 1, brokerFailed: 1, // the last leader may have taken a broker with it
		timeout: timeout, announced: s.Revision, dirty: true, permits: newPermits(s), recordings: inheritRecordings(s),
		beacons: map[string]uint64{}, heartbeats: map[string]*heartbeat{},
		workers: map[control.WorkerID]*workerView{}, timers: map[timer]uint64{},
		stallDetectors: map[control.ID]*stallDetector{}, suppressed: map[CommandKey]uint64{},
		attendances: map[control.ID]*attendance{},
	}
	for name, supervisor := range s.Supervisors {
		v.heartbeats[name] = &heartbeat{Offer: supervisor.Offer}
	}
	return v
}

// Tick lets one [control.Period] pass, and forgets whoever is gone.
func (v *View) Tick(s *state.Cluster) {
	v.ticks++
	v.dirty = true
	v.forgetSilent()
	v.permits.expire(v.ticks)
	maps.DeleteFunc(v.workers, func(w control.WorkerID, _ *workerView) bool { return s.Worker(w) == nil })
	maps.DeleteFunc(v.timers, func(st timer, _ uint64) bool {
		t := s.Topologies[st.of.Submission]
		if st.of.Index != wholeGeneration {
			return s.Worker(st.of) == nil
		}
		return !t.Live() || t.Generation != st.of.Generation
	})
	v.measure(s)
	v.readFigures(s)
	v.detectStalls(s)
	v.takeAttendance(s)
	v.autoscale(s)
}

// OnHeartbeat takes a valid heartbeat, unless a later run of a supervisor has its name.
func (v *View) OnHeartbeat(s *state.Cluster, h control.Heartbeat) {
	if old := v.heartbeats[h.Host.Name]; old != nil && old.Host.Boot > h.Host.Boot {
		return
	}
	offer := state.Offer{Host: h.Host, Slots: h.Slots, Platform: h.Platform, Protocol: h.Protocol, Leaving: h.Leaving, Hardware: h.Hardware}
	v.heartbeats[h.Host.Name] = &heartbeat{Offer: offer, revision: h.Revision, tick: v.ticks, alive: h.Alive}
	if known := s.Supervisors[h.Host.Name]; known == nil || known.Host != h.Host || known.Leaving != h.Leaving || h.Revision < known.Revision {
		v.dirty = true
	}
	runs := func(w control.WorkerID) bool { worker := s.Worker(w); return worker != nil && worker.Host == h.Host }
	for _, p := range h.Processes {
		if runs(p.Worker) {
			seen := v.worker(p.Worker)
			if seen.process.PID == 0 {
				seen.tick = v.ticks
			}
			seen.process = p
		}
	}
	for _, exit := range h.Exited {
		if runs(exit.Worker) {
			v.worker(exit.Worker).exit, v.dirty = &exit, true
		}
	}
}

// OnReport takes a worker's report, unless a later one has overtaken it. It dismisses a worker that is no
// longer part of its topology.
func (v *View) OnReport(s *state.Cluster, r control.Report) {
	if s.Worker(r.Worker) == nil {
		v.dismissed = append(v.dismissed, r.Worker)
		return
	}
	seen := v.worker(r.Worker)
	old := seen.report
	seen.tick = v.ticks
	if old != nil && (old.Phase > r.Phase || state.CountOf(&old.Stats).After(state.CountOf(&r.Stats))) {
		return
	}
	if old == nil || old.Stats.Ledger.Settled() != r.Stats.Ledger.Settled() || r.Progress.Save != nil && r.Progress.Save.Storing {
		seen.worked = v.ticks
	}
	v.dirty = v.dirty || old != nil && old.Succession != r.Succession
	seen.report = &r
	if v.reached(r.Worker, control.Done) { // its tasks are closed
		delete(v.permits.held, r.Worker)
	}
	if old == nil || old.Phase != r.Phase || old.Goal > r.Goal || old.Revision > r.Revision || v.commit(s.Topologies[r.Worker.Submission], time.Time{}) != nil {
		v.dirty = true
	}
}

func (v *View) worker(w control.WorkerID) *workerView {
	if v.workers[w] == nil {
		v.workers[w] = &workerView{}
	}
	return v.workers[w]
}

// report returns the latest report of a worker, or nil.
func (v *View) report(w control.WorkerID) *control.Report {
	if seen := v.workers[w]; seen != nil {
		return seen.report
	}
	return nil
}

// reached reports whether a worker has come as far as phase, and has not failed.
func (v *View) reached(w control.WorkerID, phase control.Phase) bool {
	r := v.report(w)
	return r != nil && r.Phase >= phase && r.Phase != control.Broken
}

// allReached reports whether t has workers, and all of them have come as far as phase.
func (v *View) allReached(t *state.Topology, phase control.Phase) bool {
	if !t.Placed() {
		return false
	}
	for i := range t.Workers {
		if !v.reached(t.WorkerID(i), phase) {
			return false
		}
	}
	return true
}

// Ticks returns the least number of ticks that cover d, which must not be negative.
func Ticks(d time.Duration) uint64 {
	return (uint64(d) + uint64(control.Period) - 1) / uint64(control.Period)
}

func duration(ticks uint64) time.Duration { return time.Duration(ticks) * control.Period }
