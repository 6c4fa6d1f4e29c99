package operator

import (
	"context"
	"errors"
	"fmt"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/disk"
	"github.com/gale-stream/gale/internal/state/keyed"
	"github.com/gale-stream/gale/internal/state/keyhash"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

// State is the keyed state of a bolt. It is a *[Keyed], with the types of the keys and values hidden.
type State interface {
	newStore(cfg keyed.Config) *keyed.Store
	// newBolt runs the user's constructor. The timers are nil unless the bolt has an OnTimer method.
	newBolt(store *keyed.Store, session *keyed.Session) (code any, _ timerSource)
	fits(into any) error
}

// Keyed is the [State] with keys of type K and values of type V, of a bolt that emits Out.
type Keyed[Out any, K comparable, V any] struct {
	Kind keyed.Kind[K, V]
	New  func(*bolt.State[K, V]) any
	// Disk is nil for state in memory.
	Disk *disk.Backend
}

func (k *Keyed[Out, K, V]) newStore(cfg keyed.Config) *keyed.Store {
	cfg.Disk = k.Disk
	return keyed.NewStore(k.Kind, cfg)
}

func (k *Keyed[Out, K, V]) newBolt(store *keyed.Store, session *keyed.Session) (code any, _ timerSource) {
	state := keyed.NewState[K, V](store, session)
	defer state.Seal()
	b := k.New((*bolt.State[K, V])(state))
	if handler, ok := b.(bolt.TimerHandler[K, Out]); ok {
		return b, &keyedTimers[K, V, Out]{state: state, handler: handler}
	}
	return b, nil
}

func (k *Keyed[Out, K, V]) fits(into any) error { return k.Kind.Fits(into) }

var _ task.StatefulPart = (*Bolt)(nil)

// CheckState makes a bolt that has a State a [task.StatefulPart].
func (part *Bolt) CheckState(into any) error { return part.State.fits(into) }

// state is a task's keyed state. It does between calls whatever its store cannot do under the task's lock.
type state struct {
	*keyed.Store
	task *task.Task
}

// stateConfig describes a task's store.
func stateConfig(t *task.Task) keyed.Config {
	c := t.Component
	first, end := keyhash.Range(t.Index, c.Parallelism)
	if c.Inputs[0].Grouping == spec.Global {
		first, end = min(t.Index, 1)*keyhash.Groups, keyhash.Groups
	}
	return keyed.Config{
		First: first, End: end, TTL: c.Calls.Expiry, EventTime: c.Calls.ExpiryByEventTime, Timers: c.Calls.Timers,
		Saved: t.Env.Saver.Store != nil,
		// A bolt with a shape clears its own state in a repeated EndEpoch, and a result that replaces another adds nothing to it.
		// Nor does a change to a table.
		Spends: t.Env.Peers.Replaces() && c.Calls.Window == "" && !c.Calls.Retracts && c.Calls.Table == nil,
		Fail:   func(err error) { t.Env.Life.Fail(fmt.Errorf("%s: %w", c.Name, err)) },
	}
}

// begin comes before a call or a stride on tuples of an epoch.
func (s *state) begin(epoch uint64) {
	if s.TTL > 0 {
		s.Begin(s.task.Env.Clock.HostTime(), epoch)
	}
}

// mayWait comes before anything that may wait for the disk. The rest of the turn then takes none of the worker's
// slots, so it holds up no other task.
func (s *state) mayWait() {
	if s.Disk != nil {
		s.task.ReplaceExecutor()
	}
}

// confirm makes the writes final that have not been undone.
func (s *state) confirm() {
	untidy := s.Confirm()
	if s.task.Stats.Keys = uint64(s.Len()); untidy {
		s.tidy(false, func() {})
	}
}

// endEpoch calls then once the store can be cut, which is before the task's next step.
func (s *state) endEpoch(epoch uint64, at eventTime, then func()) {
	if s.EndEpoch(s.task.Env.Clock.HostTime(), epoch, at.watermark, at.horizon) {
		s.tidy(true, then)
		return
	}
	s.task.Stats.Keys = uint64(s.Len())
	then()
}

func (s *state) tidy(all bool, then func()) {
	s.task.Defer(&chore{state: s, run: func() error { return s.Tidy(all) }, conclude: func(err error) {
		if err != nil {
			s.Fail(err)
			return
		}
		s.task.Stats.Keys = uint64(s.Len())
		then()
	}})
}

// dropSpent removes the keys that hold what a dead task has emitted, before the task's next step. What they held may be of any epoch.
func (s *state) dropSpent(marks map[uint64]bool, epoch uint64) {
	var dropped bool
	drop := &chore{state: s}
	drop.run = func() (err error) {
		dropped, err = s.DropSpent(marks, marks[wire.EveryMark])
		return err
	}
	drop.conclude = func(err error) {
		if err != nil {
			s.Fail(err)
		} else if s.confirm(); dropped {
			s.task.Port.AddDamage(epoch, perfguard.Damage{From: 1, Loss: 1})
		}
	}
	s.task.Defer(drop)
}

// chore is a [sched.Deferred] that uses the store.
type chore struct {
	state    *state
	run      func() error
	conclude func(error)
	err      error
}

func (c *chore) Waits() bool { return c.state.Disk != nil }
func (c *chore) Run()        { c.err = guard.Call(c.run) }
func (c *chore) Conclude()   { c.conclude(c.err) }

// Find is part of [task.Stateful].
func (s *state) Find(ctx context.Context, q keyed.Query) (keyed.Found, error) {
	var found keyed.Found
	done := make(chan error, 1)
	find := &chore{state: s}
	find.run = func() (err error) {
		if err := s.Tidy(false); err != nil { // a call may have been undone since the lookup came
			s.Fail(err)
			return err
		}
		s.begin(0)
		found, err = s.Store.Find(q)
		return err
	}
	find.conclude = func(err error) {
		s.confirm()
		done <- err
	}
	s.task.Port.Do(func() { s.task.Defer(find) })
	select {
	case err := <-done:
		return found, err
	case <-ctx.Done():
		return keyed.Found{}, context.Cause(ctx)
	case <-s.task.Env.Context().Done():
		return keyed.Found{}, errors.New("the worker has stopped")
	}
}

// CopyState is part of [task.Stateful].
func (s *state) CopyState(into any) error {
	s.task.Lock()
	defer s.task.Unlock()
	s.begin(0) // so that keys which have expired are gone
	return guard.Call(func() error { return s.CopyTo(into) })
}
