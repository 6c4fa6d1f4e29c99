package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// In a playlist, these stand for a record that cannot be decoded and for one that the source has removed.
const undecodable, removed = -1, -2

// playlist is a spout that resumes and commits. It reads one record every 100 ms.
type playlist struct {
	records []int
	// prepared and committed, if not nil, are told what the spout is.
	prepared  *journal[spout.Resumption]
	committed *journal[int64]
	next      int64
}

func (s playlist) spout() *playlist { return &s }

func (s *playlist) Prepare(r spout.Resumption) {
	if s.prepared != nil {
		s.prepared.add(r)
	}
}

func (s *playlist) Resume(_ context.Context, from spout.Positions) error {
	s.next = from["log"]
	return nil
}

func (s *playlist) Commit(_ context.Context, through spout.Positions) error {
	if s.committed != nil {
		s.committed.add(through["log"])
	}
	return nil
}

func (s *playlist) Locate(at spout.Position) string { return fmt.Sprint("line ", at.Offset+1) }

func (s *playlist) Next(c *spout.Call[int]) error {
	if int(s.next) == len(s.records) {
		return io.EOF
	}
	select {
	case <-time.After(100*ms + time.Microsecond):
	case <-c.Context().Done():
		return nil
	}
	switch at, record := (spout.Position{Partition: "log", Offset: s.next}), s.records[s.next]; record {
	case undecodable:
		c.Fail(at, errors.New("not a number"))
	case removed:
		c.Lose(at, 1, errors.New("it was removed"))
	default:
		c.EmitAt(record, at, spout.Timing{})
	}
	s.next++
	return nil
}

// ones returns n records of 1, but for some.
func ones(n int, but map[int]int) []int {
	records := make([]int, n)
	for i := range records {
		if records[i] = 1; but[i] != 0 {
			records[i] = but[i]
		}
	}
	return records
}

// keyedSum adds up its input in keyed state, and emits the sum at the end. A 0 only looks at it.
type keyedSum struct{ *bolt.State[int, int] }

func (s keyedSum) Execute(_ *bolt.Call[int], n int) error {
	if n != 0 {
		s.Set(0, s.Get(0)+n)
	}
	return nil
}

func (s keyedSum) EndEpoch(c *bolt.Call[int], e bolt.Epoch) error {
	if c.Cumulative(); e.Last && !e.Resumes {
		c.Emit(s.Get(0))
	}
	return nil
}

func addSum(b *topology.Builder, in topology.Input[int]) topology.Stream[int] {
	return topology.AddStateful(b, "sum", in, func(s *bolt.State[int, int]) keyedSum { return keyedSum{s} })
}

// addRunningSum is addSum with a result for each tuple.
func addRunningSum(b *topology.Builder, in topology.Input[int], opts ...topology.BoltOption) topology.Stream[int] {
	return topology.AddStateful(b, "sum", in, func(s *bolt.State[int, int]) bolt.Func[int, int] {
		return func(c *bolt.Call[int], n int) error {
			if n != 0 {
				s.Set(0, s.Get(0)+n)
			}
			c.Emit(s.Get(0))
			return nil
		}
	}, opts...)
}

// addResults adds a shadowed sink with no handler.
func addResults(b *topology.Builder, in topology.Stream[int], results *journal[result]) {
	topology.AddSink(b, "out", in.Global(), bolt.Of(func(c *bolt.SinkCall, n int) error {
		results.add(result{Value: n, Level: c.Level()})
		return nil
	}), topology.Shadowed())
}

// addCheck adds a bolt that fails on 13.
func addCheck(b *topology.Builder, in topology.Input[int]) topology.Stream[int] {
	return topology.AddBolt(b, "check", in, bolt.Map(func(n int) (int, error) {
		if n == 13 {
			return 0, errors.New("unlucky")
		}
		return n, nil
	}))
}

func last[T any](j *journal[T]) (v T) {
	if all := j.all(); len(all) > 0 {
		v = all[len(all)-1]
	}
	return v
}
