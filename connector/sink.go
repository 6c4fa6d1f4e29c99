package connector

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/guard"
)

// Patience is how long a try at an epoch waits for a broker.
const Patience = 5 * time.Second

// Target is a file, broker or database that takes each T in the form M. It may also be a
// [bolt.OptionChecker].
type Target[T, M any] interface {
	// Open fails for what waiting will not mend. A target that is merely down is no failure.
	Open(ctx context.Context, t bolt.Task) error
	// Prepare is called as a tuple arrives. An error or a panic makes the tuple a dead letter.
	Prepare(v T, level float64) (M, error)
	// Write settles as many of the items as it can, and is then called again with the rest: at
	// once if it returned nil, in which case it must have settled some, and later if not.
	Write(ctx context.Context, key Key, items []Item[M]) error
	// Timeout returns how long one Write may wait. It is called before Open.
	Timeout() time.Duration
	Close() error
}

// Key names an epoch. The epochs of one writer only rise.
type Key struct {
	Writer string
	Epoch  uint64
}

// ID names the item of an index in the epoch. It is the same whenever that is released again.
func (k Key) ID(index int) string {
	return k.Writer + "/" + strconv.FormatUint(k.Epoch, 10) + "/" + strconv.Itoa(index)
}

// Item is a tuple that waits to be written. A target settles it by setting Written or Refused.
type Item[M any] struct {
	Data M
	// Index is its place in the epoch.
	Index   int
	Written bool
	// Refused says why it can never be written.
	Refused error
}

// AllWritten settles the items as written.
func AllWritten[M any](items []Item[M]) {
	for i := range items {
		items[i].Written = true
	}
}

func newSink[T, M any](target Target[T, M], deadLetter func(T, error) error) bolt.Sink[T] {
	return &sink[T, M]{Target: target, deadLetter: deadLetter, writer: "plain-" + rand.Text()}
}

type sink[T, M any] struct {
	Target[T, M]
	deadLetter func(T, error) error
	writer     string // for a plain sink, whose epochs have none
	dead       *bolt.Counter

	values    []T // by index
	pending   []Item[M]
	unhandled int // dead letters that no handler took
	cause     error
}

func (s *sink[T, M]) Open(ctx context.Context, t bolt.Task) error {
	s.dead = t.Counter("dead_letters")
	return s.Target.Open(ctx, t)
}

func (s *sink[T, M]) Execute(c *bolt.SinkCall, v T) error {
	item := Item[M]{Index: len(s.values)}
	s.values = append(s.values, v)
	if err := guard.Call(func() (err error) {
		item.Data, err = s.Prepare(v, c.Level())
		return err
	}); err != nil {
		s.bury(v, err)
	} else {
		s.pending = append(s.pending, item)
	}
	return nil
}

func (s *sink[T, M]) EndEpoch(c *bolt.SinkCall, e bolt.Epoch) error {
	key := Key{Writer: e.Writer, Epoch: e.Number}
	if key.Writer == "" {
		key.Writer = s.writer
	}
	for began := time.Now(); len(s.pending) > 0; {
		if time.Since(began) > Patience { // or the call might be taken for hung
			return fmt.Errorf("%w: writing is slow, and %d tuples are left", bolt.ErrUnavailable, len(s.pending))
		}
		err := s.Write(c.Context(), key, s.pending)
		s.pending = slices.DeleteFunc(s.pending, func(item Item[M]) bool {
			if item.Refused != nil {
				s.bury(s.values[item.Index], item.Refused)
			}
			return item.Written || item.Refused != nil
		})
		if err != nil && len(s.pending) > 0 {
			return fmt.Errorf("%w: %w", bolt.ErrUnavailable, err)
		}
	}
	total, unhandled, cause := len(s.values), s.unhandled, s.cause
	s.values, s.pending, s.unhandled, s.cause = nil, nil, 0, nil
	if unhandled > 0 {
		// The cause is not wrapped: were it an ErrUnavailable, the epoch would be tried again and pass.
		return fmt.Errorf("%d of %d tuples can never be written, and no DeadLetter handler took them; the first: %s", unhandled, total, cause.Error())
	}
	return nil
}

func (s *sink[T, M]) bury(v T, cause error) {
	s.dead.Add(1)
	if s.deadLetter != nil {
		err := guard.Call(func() error { return s.deadLetter(v, cause) })
		if err == nil {
			return
		}
		cause = fmt.Errorf("%w (the handler failed: %w)", cause, err)
	}
	if s.unhandled++; s.cause == nil {
		s.cause = cause
	}
}
