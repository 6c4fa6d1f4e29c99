package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// NotFound is the error of a request for a topology that the state does not have.
type NotFound struct{ error }

// Find returns the topology that a client asks about.
func (s *State) Find(q control.Query) (*Topology, error) {
	if q.ID == "" {
		if t := s.Named(q.Name); t != nil {
			return t, nil
		}
		return nil, NotFound{fmt.Errorf("there is no topology %.80q; see 'gale list'", q.Name)}
	}
	if t := s.Topologies[q.ID]; t != nil {
		return t, nil
	}
	return nil, NotFound{fmt.Errorf("there is no submission %.80s", q.ID)}
}

// Admit returns the command for a valid submission, or none for a repeat, or why it is refused.
func Admit(s *State, sub control.Submission, now time.Time) ([]Command, error) {
	if s.Topologies[sub.ID] != nil {
		return nil, nil
	}
	var credit slots
	old := s.Named(sub.Spec.Name)
	if old.unfinished() && !sub.Replace && !sub.Fresh {
		return nil, fmt.Errorf("%s was stopped before it had finished its work; go on from its checkpoint with --replace, or give that up with --fresh", sub.Spec.Name)
	}
	if old.live() {
		if !sub.Replace {
			return nil, fmt.Errorf("the name %s is in use by a topology that is %s; choose another with --name, "+
				"take its place with --replace, or stop it with 'gale kill %[1]s'", sub.Spec.Name, old.Stage.Public())
		}
		credit = slots{}
		for _, held := range []slots{old.held(), spare(old, s.partner(old))} {
			for host, n := range held {
				credit[host] += n
			}
		}
	}
	if err := s.fit(&sub, credit); err != nil && PolicyOf(&sub).NeedsRoom {
		t := &Topology{Submission: sub}
		if !s.fitsAlone(&sub) {
			return nil, err
		}
		if _, ok := s.planner().divide(t, credit); !ok {
			return nil, fmt.Errorf("%w%s", err, s.unshared(t))
		}
	}
	return []Command{Submit{Submission: sub, At: now}}, nil
}

func errBeingReplaced(t *Topology) error {
	return fmt.Errorf("%s is being replaced; wait until 'gale status %[1]s' shows the outcome, or submit another version with --replace", t.Spec.Name)
}

// fit returns why a submission cannot be placed now, with credit besides the free slots.
func (s *State) fit(sub *control.Submission, credit slots) error {
	quick := *sub // any placement will do
	quick.Steering.Policy = scheduler.RoundRobin
	if obstacle := s.planner().plan(&quick, credit, false, nil).Obstacle; obstacle != "" {
		return errors.New(obstacle)
	}
	return nil
}

// Decide returns the command for a valid change, or none if it has been made, or why it is refused.
func Decide(s *State, c control.Change, now time.Time) ([]Command, error) {
	t, err := s.Find(control.Query{ID: c.Target})
	if err != nil {
		return nil, err
	}
	switch c.Action {
	case control.ActDrain, control.ActKill:
		return []Command{Drain{ID: t.ID, At: now, Within: c.Within, Kill: c.Action == control.ActKill}}, nil
	case control.ActWithdraw:
		if t.Stage.Established() {
			return nil, nil
		}
		return []Command{Drain{ID: t.ID, At: now}}, nil
	case control.ActPause, control.ActResume:
		if !t.live() {
			return nil, errEnded(t)
		}
		return []Command{Pause{ID: t.ID, Paused: c.Action == control.ActPause}}, nil
	case control.ActPauseApplication, control.ActResumeApplication:
		return pauseApplication(t, c.Application, c.Action == control.ActPauseApplication)
	case control.ActRemap:
		return remap(t, c.Remap)
	case control.ActRebalance:
		return s.rebalance(t, c)
	case control.ActBenchmark:
		return s.benchmark(t, c)
	case control.ActRollback:
		return s.rollback(t, c, now)
	}
	return nil, fmt.Errorf("the action %.40q is unknown; upgrade nimbus", c.Action)
}

func errEnded(t *Topology) error {
	return fmt.Errorf("%s has %s; submit it again", t.Spec.Name, t.Stage.Public())
}

func (s *State) rebalance(t *Topology, c control.Change) ([]Command, error) {
	if t.Rebalance.ID == c.ID {
		return nil, nil
	}
	size, err := c.Resize.Apply(&t.Spec)
	aim := cmp.Or(t.Wanted, new(control.SizeOf(&t.Spec)))
	same := size.Workers == aim.Workers && slices.Equal(size.Parallelism, aim.Parallelism)
	switch {
	case err != nil:
		return nil, err
	case !t.live():
		return nil, errEnded(t)
	case t.Rebalance.Pending && same:
		return nil, nil
	case s.partner(t) != nil:
		return nil, errBeingReplaced(t)
	case t.Rebalance.Pending, !t.Stage.Established(), t.active() && t.Stage != Running:
		return nil, fmt.Errorf("%s is %s; try again once it runs", t.Spec.Name, t.Stage.Public())
	case t.short() && cmp.Or(c.Resize.Policy, scheduler.Fastest) != scheduler.Fastest:
		return nil, fmt.Errorf("%s has %d of the %d slots that it asked for, and would never get the rest with --placement %s; "+
			"try again once 'gale status %[1]s' shows them all, or submit it with --replace and fewer workers or slots",
			t.Spec.Name, t.Width().Total(), t.asked().Total(), c.Resize.Policy)
	case same && len(t.held()) == size.Workers && !s.wouldMove(t, c.Resize.Policy): // each worker has a supervisor of its own
		return []Command{Rebalance{ID: t.ID, Request: c.ID, Policy: c.Resize.Policy, Workers: c.Resize.Workers}}, nil
	}
	resized := t.Submission
	resized.Spec = size.Of(t.Spec)
	if err := s.fit(&resized, t.held()); err != nil {
		return nil, err
	}
	return []Command{Rebalance{ID: t.ID, Request: c.ID, Size: &size, Policy: c.Resize.Policy, Workers: c.Resize.Workers}}, nil
}

func (s *State) rollback(t *Topology, c control.Change, now time.Time) ([]Command, error) {
	switch {
	case s.Topologies[c.ID] != nil:
		return nil, nil
	case s.Named(t.Spec.Name) != t:
		return nil, fmt.Errorf("%s has just been replaced; see 'gale status %[1]s'", t.Spec.Name)
	case s.partner(t) != nil:
		return nil, errBeingReplaced(t)
	case t.Previous == nil:
		return nil, fmt.Errorf("%s has no earlier version to go back to; one is kept by 'submit --replace'", t.Spec.Name)
	}
	previous := *t.Previous
	previous.ID, previous.Replace, previous.Wait = c.ID, true, false
	previous.DropState, previous.Fresh, previous.Steering.Benchmark = c.DropState, false, false
	if err := previous.Validate(); err != nil {
		return nil, err
	}
	return Admit(s, previous, now)
}
