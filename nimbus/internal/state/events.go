package state

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/internal/observe/stats"
)

// Stamped is a command with the time at which the leader proposed it. If the command changes anything, its events
// enter the timeline in the same step. So each event is there once, whatever becomes of the leader.
type Stamped struct {
	Command
	At time.Time
}

func (c Stamped) apply(s *Cluster) bool {
	events, down, live := s.eventsOf(c.Command, c.At), s.downAfter(c.Command, c.At), s.endangered(c.Command)
	if !c.Command.apply(s) {
		return false
	}
	if submit, ok := c.Command.(Submit); ok {
		events = s.Topologies[submit.Submission.ID].submitted(submit.Rollback)
	}
	for _, t := range live {
		if !t.Live() {
			events = append(events, s.ending(t))
		}
	}
	for _, e := range events {
		e.Seq, e.At = s.Revision, cmp.Or(e.At, c.At)
		s.Timeline.Add(e)
	}
	s.Down, s.Changed = down, c.At
	return true
}

// endangered returns the live topologies, if c can end any.
func (s *Cluster) endangered(c Command) (live []*Topology) {
	switch c.(type) {
	case Submit, Drain, End:
		for _, t := range s.OldestFirst() {
			if t.Live() {
				live = append(live, t)
			}
		}
	}
	return live
}

// eventsOf returns the events that c will be, if it applies. A submission and an ending are described afterwards.
func (s *Cluster) eventsOf(c Command, now time.Time) []history.Event {
	switch c := c.(type) {
	case Join:
		return s.joined(c)
	case Leave:
		if s.Leaving(c.Host) {
			return []history.Event{{Kind: history.SupervisorLeft, Host: c.Host.Name, Text: "the supervisor " + c.Host.Name + " has left"}}
		}
		return []history.Event{{Kind: history.SupervisorDown, Host: c.Host.Name, Text: "the supervisor " + c.Host.Name + " is down"}}
	case Lead:
		return c.events(s, now)
	case SetOutage:
		return c.events()
	}
	t := s.Topologies[subjectOf(c)]
	if !t.Live() {
		return nil
	}
	if _, ok := c.(HandOver); ok {
		return s.evicted(t)
	}
	if events := t.requested(c); events != nil {
		return events
	}
	return t.decided(c)
}

func (s *Cluster) joined(c Join) []history.Event {
	if s.Joined(c.Host) { // it says that it is leaving
		return nil
	}
	return []history.Event{{Kind: history.SupervisorJoined, Host: c.Host.Name, Text: fmt.Sprintf("the supervisor %s has joined, with %s", c.Host.Name, several(c.Slots, "slot"))}}
}

// evicted returns the event of a hand-over, if that is because a supervisor is leaving. Any other cause has had its event.
func (s *Cluster) evicted(t *Topology) []history.Event {
	for i := range t.Workers {
		if host := t.Workers[i].Host; s.Leaving(host) {
			return t.event(history.Moved, "it is moved: the supervisor "+host.Name+" is leaving")
		}
	}
	return nil
}

// subjectOf returns the submission that a command concerns, if the command can be an event.
func subjectOf(c Command) control.ID {
	switch c := c.(type) {
	case interface{ Target() control.ID }:
		return c.Target()
	case Drain:
		return c.ID
	case Pause:
		return c.ID
	case PauseApplication:
		return c.ID
	case Rebalance:
		return c.ID
	case Vacate:
		return c.Cause.Worker.Submission
	case Launch:
		return c.Worker.Submission
	}
	return ""
}

// event returns a list of one event of t.
func (t *Topology) event(kind history.Kind, text string) []history.Event {
	return []history.Event{{Kind: kind, Topology: t.Spec.Name, Run: string(t.ID), Version: t.Version, Text: text}}
}

func (t *Topology) submitted(rollback bool) []history.Event {
	switch {
	case rollback:
		return t.event(history.RolledBack, fmt.Sprintf("the version before was submitted again, as version %d", t.Version))
	case t.Version > 1:
		return t.event(history.Replacing, fmt.Sprintf("version %d was submitted to replace version %d", t.Version, t.Version-1))
	}
	return t.event(history.Submitted, "it was submitted, for "+several(t.Spec.Workers, "worker"))
}

// requested returns the events of a client's request.
func (t *Topology) requested(c Command) []history.Event {
	switch c := c.(type) {
	case Drain:
		if !t.Stage.StopRequested() {
			return t.event(history.Killed, "it was told to stop")
		}
	case Pause:
		return t.paused("it", c.Paused)
	case PauseApplication:
		return t.paused("the application "+c.Application, c.Paused)
	case Rebalance:
		if c.Size != nil && t.fits(c.Size) {
			return t.event(history.Rebalanced, "it is rebalanced to "+t.describe(c.Size))
		}
	}
	return nil
}

func (t *Topology) paused(what string, paused bool) []history.Event {
	if paused {
		return t.event(history.Paused, what+" was paused")
	}
	return t.event(history.Resumed, what+" was resumed")
}

// decided returns the events of a command of nimbus's own.
func (t *Topology) decided(c Command) []history.Event {
	switch c := c.(type) {
	case Wait:
		if c.Reason != "" && t.Waiting == "" {
			return t.event(history.Waiting, c.Reason)
		}
	case Start:
		return t.started()
	case Vacate:
		return t.died(&c.Cause, &c.Stats)
	case Launch:
		events := t.event(history.Restarted, fmt.Sprintf("worker %d is started again, on %s", c.Worker.Index, c.Host.Name))
		events[0].Worker, events[0].Host = &c.Worker.Index, c.Host.Name
		return events
	case Retire:
		return t.retired(c)
	case Discard:
		return t.setBack(c.Cause, &c.Stats, c.Abandon)
	case End:
		return t.died(cmp.Or(c.Failure, c.Cause), &c.Stats)
	case Move:
		return t.event(history.Moved, "it is moved: "+c.Reason)
	case MoveTo:
		return t.event(history.Moved, "it is moved: "+c.Reason)
	case SetWidth:
		return t.event(history.Scaled, fmt.Sprintf("it gets %s of %s: %s", several(c.Width.Workers, "worker"), several(c.Width.Slots, "slot"), c.Reason))
	case Scale:
		if c.Size != nil && t.fits(c.Size) {
			return t.event(history.Scaled, "it is scaled to "+t.describe(c.Size)+": "+c.Reason)
		}
	case SetHealth:
		return t.judged(c.Health)
	}
	return nil
}

func (t *Topology) started() []history.Event {
	var hosts []string
	for i := range t.Workers {
		hosts = append(hosts, t.Workers[i].Host.Name)
	}
	runs := "it runs"
	if !t.Started.IsZero() {
		runs += " again"
	}
	return t.event(history.Started, fmt.Sprintf("%s, with %s on %s", runs, several(len(hosts), "worker"), strings.Join(hosts, ", ")))
}

// died returns the event of a failure, if that is the death of a worker. final are the figures that it leaves.
func (t *Topology) died(cause *control.Failure, final *stats.Snapshot) []history.Event {
	if cause == nil || cause.Worker.Submission == "" || cause.Halted {
		return nil
	}
	index, text := cause.Worker.Index, cause.Text
	if worker := fmt.Sprint("worker ", index); !strings.HasPrefix(text, worker+" ") {
		text = worker + ": " + text
	}
	events := t.event(history.WorkerDied, text)
	e, owner := &events[0], t
	if cause.Worker.Generation > t.Generation {
		owner = t.Upcoming()
	}
	if e.Worker = &index; index >= 0 && index < len(owner.Workers) {
		e.Host = owner.Workers[index].Host.Name
	}
	for i := range final.Components {
		if final.Components[i].Roots.Tally.Uncounted {
			e.Uncounted = append(e.Uncounted, i)
		}
	}
	return events
}

func (t *Topology) retired(c Retire) []history.Event {
	events := t.setBack(c.Cause, &c.Stats, c.Revert)
	if c.Cause == nil || c.Revert {
		return events
	}
	text := "all workers are started again"
	if events == nil {
		text += ": " + c.Cause.Text
	}
	return append(events, t.event(history.Restarted, text)...)
}

// setBack returns the events of workers that are given up, maybe with the change that they were to make.
func (t *Topology) setBack(cause *control.Failure, final *stats.Snapshot, abandoned bool) []history.Event {
	events := t.died(cause, final)
	if !abandoned {
		return events
	}
	text := "it keeps its former size and place"
	if cause != nil {
		text += ": " + cause.Text
	}
	return append(events, t.event(history.Abandoned, text)...)
}

func (t *Topology) judged(h control.Health) []history.Event {
	switch was := t.Health.Verdict; {
	case h.Verdict == control.VerdictBelowGuarantee, h.Verdict == control.VerdictCrashLoop, h.Verdict == control.VerdictStalled:
		return t.event(history.Unhealthy, h.Reason) // which names the verdict
	case h.Verdict.Bad():
		return t.event(history.Unhealthy, h.Verdict.Label()+": "+h.Reason)
	case was.Bad() && h.Verdict != control.VerdictPaused: // a pause mends nothing
		return t.event(history.Recovered, "its verdict has gone from "+was.Label()+" to "+h.Verdict.Label())
	}
	return nil
}

// ending returns the event of a topology that has just ended.
func (s *Cluster) ending(t *Topology) history.Event {
	text := "it has come to the end of its input"
	switch next := s.Topologies[t.Successor]; {
	case t.Failure != nil:
		return t.event(history.Failed, "it has failed: "+t.Failure.Text)[0]
	case t.Stage == Withdrawn:
		text = "it was withdrawn before it ran"
	case next.Live() && next.Stage.Established():
		text = fmt.Sprintf("it has made way for version %d", next.Version)
	case t.Stage.StopRequested():
		text = "it has stopped"
	}
	if t.Stage == CutShort {
		text += ", and its drain was cut short"
	}
	return t.event(history.Finished, text)[0]
}

// describe names a size, with each parallelism that differs from t's.
func (t *Topology) describe(size *control.Size) string {
	text := several(size.Workers, "worker")
	for i, n := range size.Parallelism {
		if c := &t.Spec.Components[i]; c.Parallelism != n {
			text += fmt.Sprintf(", %s of %s", several(n, "task"), c.Name)
		}
	}
	return text
}

func several(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
