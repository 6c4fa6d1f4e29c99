package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/planner"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Admit returns the command for a valid submission, or why it is refused. It returns neither for a repeat.
func Admit(s *state.Cluster, sub control.Submission, now time.Time) ([]state.Command, error) {
	if s.Topologies[sub.ID] != nil {
		return nil, nil
	}
	old, own := s.Named(sub.Spec.Name), state.Slots{}
	if old.Unfinished() && !sub.Replace && !sub.Fresh {
		return nil, fmt.Errorf("%s was stopped before it had finished its work; go on from its checkpoint with --replace, or give that up with --fresh", sub.Spec.Name)
	}
	if old.Live() {
		if !sub.Replace {
			return nil, fmt.Errorf("the name %s is in use by a topology that is %s; choose another with --name, "+
				"take its place with --replace, or stop it with 'gale kill %[1]s'", sub.Spec.Name, old.Stage.Public())
		}
		if s.OtherVersion(old).TakingOver() {
			return nil, fmt.Errorf("another version is taking over from %s at this moment; try again once it runs", sub.Spec.Name)
		}
		own.Add(old.HeldSlots())
		own.Add(s.BorrowableSlots(old))
	}
	if err := admitBounds(s, &sub, old, own); err != nil {
		return nil, err
	}
	if state.PolicyOf(&sub).NeedsRoom {
		if err := planner.CheckRoom(s, &sub, own); err != nil {
			return nil, err
		}
	}
	return []state.Command{state.Submit{Submission: sub, At: now}}, nil
}

// Decide returns the command for a valid change, or why it is refused. It returns neither if the change has
// been made already.
func Decide(s *state.Cluster, c control.Change, now time.Time) ([]state.Command, error) {
	t, err := s.Find(control.Query{ID: c.Target})
	if err != nil {
		return nil, err
	}
	switch c.Action {
	case control.ActDrain, control.ActKill:
		return []state.Command{state.Drain{ID: t.ID, At: now, Within: c.Within, Kill: c.Action == control.ActKill}}, nil
	case control.ActWithdraw:
		if t.Stage.Established() || t.TakingOver() {
			return nil, nil
		}
		return []state.Command{state.Drain{ID: t.ID, At: now}}, nil
	case control.ActPause, control.ActResume:
		if !t.Live() {
			return nil, errEnded(t)
		}
		return []state.Command{state.Pause{ID: t.ID, Paused: c.Action == control.ActPause}}, nil
	case control.ActPauseApplication, control.ActResumeApplication:
		return pauseApplication(t, c.Application, c.Action == control.ActPauseApplication)
	case control.ActRemap:
		return remap(t, c.Remap)
	case control.ActRebalance:
		return rebalance(s, t, c)
	case control.ActAutoscale:
		return rebound(s, t, c)
	case control.ActBenchmark:
		return benchmark(s, t, c)
	case control.ActRollback:
		return rollback(s, t, c, now)
	}
	return nil, fmt.Errorf("the action %.40q is unknown; upgrade nimbus", c.Action)
}

func pauseApplication(t *state.Topology, name string, paused bool) ([]state.Command, error) {
	var names []string
	for _, a := range t.Spec.Applications {
		names = append(names, a.Name)
	}
	switch {
	case !t.Live():
		return nil, errEnded(t)
	case len(names) == 0:
		return nil, fmt.Errorf("%s is not a pool, so it has no applications", t.Spec.Name)
	case !slices.Contains(names, name):
		return nil, fmt.Errorf("%s has no application %.80q; it has %s", t.Spec.Name, name, strings.Join(names, ", "))
	}
	return []state.Command{state.PauseApplication{ID: t.ID, Application: name, Paused: paused}}, nil
}

func remap(t *state.Topology, change control.Remap) ([]state.Command, error) {
	if !t.Live() {
		return nil, errEnded(t)
	}
	if _, err := change.Apply(t.Spec); err != nil {
		return nil, err
	}
	return []state.Command{state.Remap{ID: t.ID, Change: change}}, nil
}

func rebalance(s *state.Cluster, t *state.Topology, c control.Change) ([]state.Command, error) {
	if t.Rebalance.ID == c.ID {
		return nil, nil
	}
	size, err := c.Resize.Apply(&t.Spec)
	if err != nil {
		return nil, err
	}
	command := state.Rebalance{ID: t.ID, Request: c.ID, Policy: c.Resize.Policy, Workers: c.Resize.Workers}
	target := cmp.Or(t.NextSize, new(control.SizeOf(&t.Spec)))
	same := size.Workers == target.Workers && slices.Equal(size.Parallelism, target.Parallelism) &&
		cmp.Or(size.Slots, t.Slots) == cmp.Or(target.Slots, t.Slots)
	spread := len(t.HeldSlots()) == size.Workers // each worker has a supervisor of its own
	switch {
	case !t.Live():
		return nil, errEnded(t)
	case t.Rebalance.Pending && same:
		return nil, nil
	case s.OtherVersion(t) != nil:
		return nil, errBeingReplaced(t)
	case t.MakingWay:
		return nil, fmt.Errorf("%s is being handed over to new workers; try again once they run", t.Spec.Name)
	case t.Rebalance.Pending, !t.Stage.Established(), t.Placed() && t.Stage != state.Running:
		return nil, fmt.Errorf("%s is %s; try again once it runs", t.Spec.Name, t.Stage.Public())
	case t.ShortOfSlots() && cmp.Or(c.Resize.Policy, scheduler.Fastest) != scheduler.Fastest:
		return nil, fmt.Errorf("%s has %d of the %d slots that it asked for, and would never get the rest with --placement %s; "+
			"try again once 'gale status %[1]s' shows them all, or submit it with --replace and fewer workers or slots",
			t.Spec.Name, t.Width().Total(), t.AskedWidth().Total(), c.Resize.Policy)
	case t.ShortOfSlots() && size.Slots != 0:
		return nil, fmt.Errorf("%s has %d of the %d slots that it asked for, so nimbus sets its slots; leave out --slots",
			t.Spec.Name, t.Width().Total(), t.AskedWidth().Total())
	case same && spread && !planner.WouldMove(s, t, c.Resize.Policy):
		return []state.Command{command}, nil
	}
	resized := t.Sized(size)
	if err := cmp.Or(checkBounds(&resized), planner.CheckFit(s, &resized, t.HeldSlots())); err != nil {
		return nil, err
	}
	command.Size = &size
	return []state.Command{command}, nil
}

func benchmark(s *state.Cluster, t *state.Topology, c control.Change) ([]state.Command, error) {
	switch unsafe := t.Spec.WhyPinned(); {
	case t.Movement.Trial.ID == c.ID, t.Movement.Benchmarking() && t.Live():
		return nil, nil
	case !t.Live():
		return nil, errEnded(t)
	case s.OtherVersion(t) != nil:
		return nil, errBeingReplaced(t)
	case t.Paused:
		return nil, fmt.Errorf("%s is paused, so there is nothing to measure; run 'gale resume %[1]s' first", t.Spec.Name)
	case unsafe != "" && !c.Force:
		return nil, fmt.Errorf("a benchmark moves %s, and %s. With --force it is moved all the same", t.Spec.Name, unsafe)
	}
	return []state.Command{state.BeginTrial{ID: t.ID, Request: c.ID}}, nil
}

func rollback(s *state.Cluster, t *state.Topology, c control.Change, now time.Time) ([]state.Command, error) {
	switch {
	case s.Topologies[c.ID] != nil:
		return nil, nil
	case s.Named(t.Spec.Name) != t:
		return nil, fmt.Errorf("%s has just been replaced; see 'gale status %[1]s'", t.Spec.Name)
	case s.OtherVersion(t) != nil:
		return nil, errBeingReplaced(t)
	case t.Rollback == nil:
		return nil, fmt.Errorf("%s has no earlier version to go back to; one is kept by 'submit --replace'", t.Spec.Name)
	}
	previous := *t.Rollback
	previous.ID, previous.Replace, previous.Wait = c.ID, true, false
	previous.DropState, previous.Fresh, previous.Steering.Benchmark = c.DropState, false, false
	if err := previous.Validate(); err != nil {
		return nil, err
	}
	if _, err := Admit(s, previous, now); err != nil {
		return nil, err
	}
	return []state.Command{state.Submit{Submission: previous, At: now, Rollback: true}}, nil
}

func errEnded(t *state.Topology) error {
	return fmt.Errorf("%s has %s; submit it again", t.Spec.Name, t.Stage.Public())
}

func errBeingReplaced(t *state.Topology) error {
	return fmt.Errorf("%s is being replaced; wait until 'gale status %[1]s' shows the outcome, or submit another version with --replace", t.Spec.Name)
}
