package connectortest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// Destination describes a sink and what it writes to, such as a table or a topic. New, Tuple and Read are
// required. A check that needs another field is skipped if that field is not set.
type Destination[T any] struct {
	// New returns an unopened instance of the sink. deadLetter is its dead-letter handler, and may be nil.
	New func(deadLetter func(T, error) error) bolt.Sink[T]
	// Tuple returns a tuple that carries the number n, which is 0 or more.
	Tuple func(n int) T
	// Read returns the numbers that the destination holds, in the order of writing and with any repeats.
	Read func() []int

	// Bad holds tuples that can never be written.
	Bad []T
	// Cut makes the destination unreachable for the sink, and Mend makes it reachable again.
	Cut, Mend func()

	// These relax the test. Set Repeats if the sink writes at least once, and Unordered if the destination keeps
	// no order. Set NeededToOpen if Open fails when the destination is absent, as it does for a missing folder.
	Repeats, Unordered, NeededToOpen bool
}

// TestSink runs the conformance test on a sink. The checks are parallel subtests. Each calls setUp, which must
// return an empty destination that no other check uses.
func TestSink[T any](t *testing.T, setUp func(t *testing.T) Destination[T]) {
	runChecks(t, sinkChecks[T](), setUp)
}

func sinkChecks[T any]() []check[Destination[T]] {
	return []check[Destination[T]]{
		{"in a topology", writesInATopology[T]},
		{"epochs released again", byHand(skipsWrittenEpochs[T])},
		{"a new writer", byHand(takesANewWriter[T])},
		{"a crash within an epoch", byHand(survivesHalfAnEpoch[T])},
		{"an outage", byHand(writesAfterAnOutage[T])},
		{"an outage at the start", byHand(opensInAnOutage[T])},
		{"bad tuples with a handler", byHand(handsOverBadTuples[T])},
		{"bad tuples with no handler", byHand(failsForBadTuples[T])},
	}
}

func (d Destination[T]) tuples(first, end int) (tuples []T) {
	for n := first; n < end; n++ {
		tuples = append(tuples, d.Tuple(n))
	}
	return tuples
}

// holds fails unless the place has the numbers from 0 up to end.
func (d Destination[T]) holds(end int) error {
	got := d.Read()
	if d.Repeats {
		seen := map[int]bool{}
		got = slices.DeleteFunc(got, func(n int) (again bool) {
			again, seen[n] = seen[n], true
			return again
		})
	}
	if err := compare(localrun.Count(0, end), got); err != nil {
		return fmt.Errorf("of the tuples, %w", err)
	}
	if !d.Unordered && !slices.IsSorted(got) {
		return fmt.Errorf("the tuples were written out of order: %v", got)
	}
	return nil
}

func writesInATopology[T any](t *testing.T, d Destination[T]) error {
	r := localrun.Start(t, localrun.Patience, func(b *topology.Builder) {
		tuples := topology.AddSpout(b, "tuples", spout.Values(d.tuples(0, 300)...))
		topology.AddSink(b, "sink", tuples.Global(), func() bolt.Sink[T] { return d.New(nil) }, topology.Shadowed())
	})
	if err := r.Wait(); err != nil {
		return err
	}
	return d.holds(300)
}

// A restart releases all the epochs in its checkpoint again, and not only the last.
func skipsWrittenEpochs[T any](s *task[T]) error {
	s.restart(nil)
	s.release("w", 3, s.tuples(0, 10))
	s.release("w", 5, s.tuples(10, 20))
	s.restart(nil)
	s.release("w", 3, s.tuples(0, 10))
	s.release("w", 5, s.tuples(10, 20))
	s.release("w", 6, s.tuples(20, 30))
	return s.endsWith(30)
}

// Each run is a new writer, whose numbers may be lower. A checkpoint may hold epochs of several.
func takesANewWriter[T any](s *task[T]) error {
	for range 2 {
		s.restart(nil)
		s.release("first", 7, s.tuples(0, 10))
		s.release("second", 1, s.tuples(10, 20))
	}
	s.release("third", 1, s.tuples(20, 30))
	return s.endsWith(30)
}

func survivesHalfAnEpoch[T any](s *task[T]) error {
	s.restart(nil)
	s.release("w", 1, s.tuples(0, 10))
	s.execute(s.tuples(10, 15))
	s.restart(nil)
	s.release("w", 2, s.tuples(10, 20))
	return s.endsWith(20)
}

func writesAfterAnOutage[T any](s *task[T]) error {
	if s.Cut == nil {
		return inapplicable("there is no Cut")
	}
	s.restart(nil)
	s.release("w", 1, s.tuples(0, 10))
	s.inAnOutage(func() { s.release("w", 2, s.tuples(10, 20)) })
	s.release("w", 3, s.tuples(20, 30))
	return s.endsWith(30)
}

func opensInAnOutage[T any](s *task[T]) error {
	if s.Cut == nil || s.NeededToOpen {
		return inapplicable("there is no Cut, or the place is needed to open")
	}
	s.inAnOutage(func() {
		s.restart(nil)
		s.release("w", 1, s.tuples(0, 10))
	})
	return s.endsWith(10)
}

// Bad tuples come among good ones, and then alone in an epoch, which they must not block.
func handsOverBadTuples[T any](s *task[T]) error {
	if len(s.Bad) == 0 {
		return inapplicable("there are no Bad tuples")
	}
	var dead localrun.List[string]
	s.restart(func(v T, _ error) error {
		dead.Add(fmt.Sprint(v))
		return nil
	})
	s.release("w", 1, slices.Concat(s.tuples(0, 5), s.Bad, s.tuples(5, 10)))
	s.release("w", 2, s.Bad)
	s.release("w", 3, s.tuples(10, 20))
	if err := s.endsWith(20); err != nil {
		return err
	}
	var want []string
	for _, v := range s.Bad {
		want = append(want, fmt.Sprint(v), fmt.Sprint(v))
	}
	got := dead.Values()
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		return fmt.Errorf("the dead letters are %.100q, and should be %.100q", got, want)
	}
	return nil
}

func failsForBadTuples[T any](s *task[T]) error {
	if len(s.Bad) == 0 {
		return inapplicable("there are no Bad tuples")
	}
	s.restart(nil)
	s.release("w", 1, slices.Concat(s.tuples(0, 5), s.Bad, s.tuples(5, 10)))
	if len(s.failures) == 0 && s.broken == nil {
		return errors.New("bad tuples were dropped in silence: with no handler, Execute or EndEpoch must fail")
	}
	s.failures = nil
	s.release("w", 2, s.tuples(10, 20))
	return s.endsWith(20)
}
