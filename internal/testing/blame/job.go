package blame

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/testing/world"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

const (
	jobName, spoutName = "job", "in"
	// The spout's guarantee is above the level of a call that falls short.
	guarantee, shortLevel = 0.8, 0.5
	keys                  = 1000
)

// event is a tuple. Its Luck decides how each call on it goes.
type event struct {
	Key  int
	Luck uint64
}

type stream = topology.Stream[event]

// job is a scenario's code in one process.
type job struct {
	*Scenario
	process *world.Process
	// struck is set once the fault has been put in.
	struck *atomic.Bool
}

func (j job) suffers(kind trace.CauseKind) bool { return j.Fault.Kind == kind && j.struck.Load() }

func (j job) build() (*topology.Topology, error) {
	return topology.Build(jobName, func(b *topology.Builder) {
		options := []topology.SpoutOption{topology.Parallelism(j.Spouts), topology.Deadline(j.Deadline), topology.Guarantee(guarantee)}
		if j.Live {
			options = append(options, topology.Live())
		}
		var events stream
		if j.Recovery == topology.Rewind {
			events = topology.AddSpout(b, spoutName, func() resumer { return resumer{&source{job: j}} }, options...)
		} else {
			events = topology.AddSpout(b, spoutName, func() *source { return &source{job: j} }, options...)
		}
		last := len(j.Stages) - 1
		for i := range last {
			events = j.addStage(b, i, events)
		}
		sink := bolt.Of(func(c *bolt.Call[bolt.None], e event) error { return j.call(last, e, c.Achieved) })
		topology.AddSink(b, j.Stages[last].Name, j.Stages[last].input(events), sink, j.Stages[last].options()...)
	}, topology.Workers(j.Workers), topology.Recovery(j.Recovery))
}

func (j job) addStage(b *topology.Builder, i int, in stream) stream {
	s := &j.Stages[i]
	own := func(in stream) stream {
		return topology.AddBolt(b, s.Name, s.input(in), bolt.Of(func(c *bolt.Call[event], e event) error {
			c.Emit(e)
			return j.call(i, e, c.Achieved)
		}), s.options()...)
	}
	if !s.Joined {
		return own(in)
	}
	side := func(in stream) stream {
		return topology.AddBolt(b, "side", in.Shuffle(), bolt.Map(func(e event) (event, error) { time.Sleep(ms / 2); return e, nil }))
	}
	joined := topology.JoinAll(b, "join", in, own, side)
	return topology.AddBolt(b, "unpack", joined.Shuffle(), bolt.Map(func(g topology.Gathered[event, event]) (event, error) { return g.Forked, nil }))
}

func (s *Stage) input(events stream) topology.Input[event] {
	if s.Keyed {
		return topology.ByKey(events, func(e event) int { return e.Key })
	}
	return events.Shuffle()
}

func (s *Stage) options() []topology.BoltOption {
	options := []topology.BoltOption{topology.Parallelism(s.Tasks)}
	if s.Declared {
		options = append(options, topology.Length(s.Length))
	}
	if s.Waits > 0 {
		options = append(options, topology.WaitsOnIO(s.Waits))
	}
	return options
}

// call is the work of a stage on one event.
func (j job) call(stage int, e event, achieved func(level float64)) error {
	s, d := &j.Stages[stage], dice{rand.New(rand.NewPCG(e.Luck, uint64(stage)))}
	length, hit := d.times(s.Length, 0.7, 1.3), stage == j.Fault.Stage && d.Float64() < j.Fault.Share
	if hit && j.suffers(trace.Slow) {
		length = j.Fault.Time
	}
	time.Sleep(length)
	switch err := j.process.Proceed(); {
	case err != nil:
		return err
	case hit && j.suffers(trace.Failed), d.Float64() < s.Flaky:
		return errors.New("the call has failed")
	case hit && j.suffers(trace.Rejected):
		achieved(shortLevel)
	}
	return nil
}

// source emits events on a schedule that does not slip.
type source struct {
	job
	dice dice
	due  time.Time
	// partition is the task's own. An event's offset is the time at which it was due.
	partition string
}

// resumer is a source that emits the events again which were due after its checkpoint.
type resumer struct{ *source }

func (r resumer) Resume(_ context.Context, from spout.Positions) error {
	if offset, found := from[r.partition]; found {
		r.due = time.Unix(0, offset)
	}
	return nil
}

func (s *source) Open(_ context.Context, t spout.Task) error {
	s.dice, s.partition = dice{rand.New(rand.NewPCG(s.Seed, uint64(t.Index)))}, strconv.Itoa(t.Index)
	return nil
}

func (s *source) Next(c *spout.Call[event]) error {
	rate := s.Rate
	if s.struck.Load() {
		rate = s.Fault.Rate
	}
	if s.due.IsZero() {
		s.due = time.Now()
	}
	s.due = s.due.Add(1 + time.Duration(s.dice.ExpFloat64()*float64(s.Spouts)/rate*float64(time.Second)))
	if !wait.For(c.Context(), time.Until(s.due)) {
		return nil
	}
	if err := s.process.Proceed(); err != nil {
		return err
	}
	e, arrival := event{Key: s.dice.IntN(keys), Luck: s.dice.Uint64()}, s.due
	if s.suffers(trace.HotKey) && s.dice.Float64() < s.Fault.Share {
		e.Key = 0
	}
	if s.suffers(trace.Source) {
		arrival = arrival.Add(-s.Fault.Time)
	}
	c.EmitAt(e, spout.Position{Partition: s.partition, Offset: s.due.UnixNano()}, spout.Timing{Arrival: arrival})
	return nil
}
