package connector

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/guard"
)

// NewSink returns a sink constructor. Each task writes to its own target, which it gets from newTarget. newTarget
// must do no I/O.
//
// deadLetter receives each tuple that can never be written. If it is nil or fails, the cause is logged, and the
// epoch fails once its other tuples are written.
func NewSink[T, M any](newTarget func() Target[T, M], deadLetter func(T, error) error) func() bolt.Sink[T] {
	return func() bolt.Sink[T] {
		s := &sink[T, M]{Target: newTarget(), deadLetter: deadLetter, plain: Key{Writer: "plain-" + rand.Text()}}
		if s.totals, _ = s.Target.(Totals[T]); s.totals != nil {
			return accumulator[T, M]{s}
		}
		return s
	}
}

type sink[T, M any] struct {
	Target[T, M]
	totals     Totals[T] // the target, or nil
	deadLetter func(T, error) error
	// plain is the key of a plain sink's latest write. Its epochs have no writer, and a large one is written in parts.
	plain Key
	log   *slog.Logger
	dead  *bolt.Counter

	epoch gathered[T, M]
	// given counts the tuples of all epochs, and lost the dead letters among them that no handler took.
	given, lost int
}

// gathered is what a sink keeps of the epoch that it has yet to write.
type gathered[T, M any] struct {
	values  []T // by index
	pending []Item[M]
	// lost counts the dead letters that no handler took, and cause is the first one's.
	lost  int
	cause error
	// lacking holds those and the withheld tuples. shortfall is 1 less the lowest level of the latter.
	lacking   []T
	shortfall float64
}

// accumulator is the sink of a target that keeps totals.
type accumulator[T, M any] struct{ *sink[T, M] }

func (a accumulator[T, M]) Omit(c *bolt.SinkCall, v T) error {
	a.epoch.lacking, a.epoch.shortfall = append(a.epoch.lacking, v), max(a.epoch.shortfall, 1-c.Level())
	return nil
}

func (s *sink[T, M]) Open(ctx context.Context, t bolt.Task) error {
	s.log, s.dead = t.Log, t.Counter("dead_letters")
	return s.Target.Open(ctx, t)
}

// IgnoresEpochOrder tells the engine that a live tuple need not wait for the epoch before its own to be written,
// and that EndEpoch may be called early if the sink is not shadowed.
func (*sink[T, M]) IgnoresEpochOrder() {}

func (s *sink[T, M]) Execute(c *bolt.SinkCall, v T) error {
	item := Item[M]{Index: len(s.epoch.values)}
	s.epoch.values = append(s.epoch.values, v)
	s.given++
	if err := guard.Call(func() (err error) {
		item.Data, err = s.Prepare(v, c.Level())
		return err
	}); err != nil {
		s.refuse(v, err)
	} else {
		s.epoch.pending = append(s.epoch.pending, item)
	}
	return nil
}

func (s *sink[T, M]) EndEpoch(c *bolt.SinkCall, e bolt.Epoch) error {
	key := Key{Writer: e.Writer, Epoch: e.Number}
	if e.Writer == "" {
		key = Key{Writer: s.plain.Writer, Epoch: max(e.Number, s.plain.Epoch+1)}
	}
	if err := s.writeAll(c.Context(), key, e.Missing); err != nil {
		return fmt.Errorf("%w: %w", bolt.ErrUnavailable, err)
	}
	s.plain.Epoch = key.Epoch
	ended := s.epoch
	s.epoch = gathered[T, M]{}
	if ended.lost > 0 {
		// The cause is not wrapped: were it an ErrUnavailable, the epoch would be tried again and pass.
		return fmt.Errorf("%d of %d tuples can never be written, and no DeadLetter handler took them; the first: %s",
			ended.lost, len(ended.values), bolt.Private(ended.cause).Error())
	}
	return nil
}

// writeAll calls Write until the epoch's items are settled, and what it lacks has been recorded.
func (s *sink[T, M]) writeAll(ctx context.Context, key Key, missing float64) error {
	unrecorded := len(s.epoch.lacking) > 0
	for began := time.Now(); len(s.epoch.pending) > 0 || unrecorded; {
		if time.Since(began) > Patience { // or the call might be taken for hung
			return fmt.Errorf("writing is slow, and %d tuples are left", len(s.epoch.pending))
		}
		if s.totals != nil {
			written := 1 - float64(s.lost)/float64(max(s.given, 1))
			s.totals.Lack(s.epoch.lacking, (1-max(missing, s.epoch.shortfall))*written)
		}
		err := s.Write(ctx, key, s.epoch.pending)
		refused := s.removeSettled()
		unrecorded = len(s.epoch.lacking) > 0 && (refused || err != nil)
		if err != nil && (len(s.epoch.pending) > 0 || unrecorded) {
			return err
		}
	}
	return nil
}

// removeSettled reports whether any of the settled items was refused.
func (s *sink[T, M]) removeSettled() (refused bool) {
	s.epoch.pending = slices.DeleteFunc(s.epoch.pending, func(item Item[M]) bool {
		if item.Refused != nil {
			refused = true
			s.refuse(s.epoch.values[item.Index], item.Refused)
		}
		return item.Written || item.Refused != nil
	})
	return refused
}

// refuse makes a dead letter of a tuple. Of those that no handler takes, each epoch's first is logged.
func (s *sink[T, M]) refuse(v T, cause error) {
	s.dead.Add(1)
	if s.deadLetter != nil {
		err := guard.Call(func() error { return s.deadLetter(v, cause) })
		if err == nil {
			return
		}
		cause = fmt.Errorf("%w (the handler failed: %w)", cause, err)
	}
	s.lost++
	s.epoch.lost++
	if s.totals != nil {
		s.epoch.lacking = append(s.epoch.lacking, v)
	}
	if s.epoch.cause == nil {
		s.epoch.cause = cause
		s.log.Warn("a tuple can never be written, and no DeadLetter handler took it", "error", cause, "so_far", s.lost)
	}
}
