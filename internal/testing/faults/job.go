package faults

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/window"
	"github.com/gale-stream/gale/internal/testing/world"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/priority"
	"github.com/gale-stream/gale/topology"
)

const jobName, aggregateName = "job", "aggregate"

type stream = topology.Stream[ID]

// build makes the job's topology, as a process does that runs it.
func (j Job) build(outsides []*outside, process *world.Process) (*topology.Topology, error) {
	return topology.Build(jobName, func(b *topology.Builder) {
		if len(outsides) == 1 {
			code{outsides[0], process}.pipeline(b)
			return
		}
		for _, o := range outsides {
			topology.AddApplication(b, o.Name, code{o, process}.pipeline)
		}
		b.Set(topology.Policy(j.Policy))
	}, topology.Workers(j.Workers), topology.Recovery(j.Recovery), topology.Timing(j.Timing), topology.EpochLength(j.Epoch))
}

func (c code) pipeline(b *topology.Builder) {
	events := c.source(b)
	for i, s := range c.Stages {
		events = c.stage(b, stageName(i), s, events)
	}
	rows, tasks := c.aggregate(b, events), topology.Parallelism(c.Sink.Tasks)
	in := topology.ByKey(rows, func(r Row) int { return r.Key })
	if c.Sink.Shadow == 0 {
		topology.AddSink(b, "sink", in, func() plainSink { return plainSink{c} }, tasks)
	} else {
		topology.AddSink(b, "sink", in, func() *shadowedSink { return &shadowedSink{code: c} }, tasks, topology.ShadowedUpTo(c.Sink.Shadow))
	}
}

func (c code) source(b *topology.Builder) (events stream) {
	s := c.Source
	opts := []topology.SpoutOption{topology.Parallelism(s.Tasks), topology.Deadline(s.Deadline), topology.Guarantee(s.Guarantee)}
	if s.Live {
		opts = append(opts, topology.Live())
	}
	if s.AtLeastOnce {
		opts = append(opts, topology.AtLeastOnce())
	}
	newSubscriber := func() *subscriber { return &subscriber{code: c} }
	newReader := func() *reader { return &reader{*newSubscriber()} }
	switch {
	case s.Resumes && s.Watched:
		events = topology.AddSpout(b, "source", func() watchedReader { return watchedReader{newReader(), observer{c.outside}} }, opts...)
	case s.Resumes:
		events = topology.AddSpout(b, "source", newReader, opts...)
	case s.Watched:
		events = topology.AddSpout(b, "source", func() watchedSubscriber { return watchedSubscriber{newSubscriber(), observer{c.outside}} }, opts...)
	default:
		events = topology.AddSpout(b, "source", newSubscriber, opts...)
	}
	if s.Watched {
		topology.AddSink(b, "missed", topology.Missed(events).Shuffle(), discard[spout.Root[ID]]())
	}
	if s.Ranked {
		topology.Prioritize(events, priority.Func("offset", ID.Priority))
	}
	if c.Aggregate == Windows {
		topology.EventTime(events, ID.Time, topology.Watermarks{IdleAfter: time.Hour})
	}
	return events
}

func discard[T any]() func() bolt.Func[T, bolt.None] { return bolt.Each(func(T) error { return nil }) }

func (c code) stage(b *topology.Builder, name string, s Stage, in stream) stream {
	branch := func(suffix string, extra time.Duration) func(stream) stream {
		s := s
		s.Cost += extra
		return func(in stream) stream { return c.relay(b, name, name+suffix, s, in) }
	}
	race := func(in stream) stream {
		return topology.Race(b, name+"-race", in, branch("-quick", 0), branch("-slow", ms))
	}
	switch s.Shape {
	case Race:
		return race(in)
	case Join:
		return c.join(b, name, in, branch("-left", 0), branch("-right", ms))
	case Nested:
		return c.join(b, name, in, race, branch("-right", 0))
	case Tapped:
		topology.AddSink(b, name+"-tap", in.RoundRobin(), discard[ID](), topology.Parallelism(s.Tasks))
	}
	return branch("", 0)(in)
}

func (c code) join(b *topology.Builder, name string, in stream, left, right func(stream) stream) stream {
	joined := topology.Join(b, name+"-join", in, left, right)
	return topology.AddBolt(b, name+"-merge", joined.Shuffle(), bolt.Map(func(j topology.Joined[ID, ID, ID]) (ID, error) {
		if want := []ID{j.Forked}; !slices.Equal(j.Left, want) || !slices.Equal(j.Right, want) {
			c.wrong("%s gave %v", name, j)
		}
		return j.Forked, nil
	}))
}

// relay adds one bolt of a stage.
func (c code) relay(b *topology.Builder, stage, name string, s Stage, in stream) stream {
	opts := []topology.BoltOption{topology.Parallelism(s.Tasks), topology.HangAfter(hangAfter)}
	if s.IO > 0 {
		opts = append(opts, topology.WaitsOnIO(s.IO))
	}
	if s.Retries > 0 {
		opts = append(opts, topology.Retry(s.Retries, 20*ms))
	}
	newRelay := func() *relay { return &relay{outside: c.outside, Stage: s, component: stage} }
	return topology.AddBolt(b, name, c.group(b, name, s, in), newRelay, opts...)
}

func (c code) group(b *topology.Builder, name string, s Stage, in stream) topology.Input[ID] {
	switch s.Grouping {
	case Shuffle:
		return in.Shuffle()
	case RoundRobin:
		return in.RoundRobin()
	case ByKey:
		return topology.ByKey(in, c.key)
	case PartialKey:
		return topology.PartialKey(in, c.key)
	case All:
		return in.All()
	case Global:
		return in.Global()
	case Custom:
		return in.Custom(func(id ID, tasks int) int { return c.key(id) % tasks })
	case Direct:
		return topology.AddBolt(b, name+"-aim", in.Shuffle(), bolt.Of(func(call *bolt.Call[ID], id ID) error {
			call.EmitTo(id.Offset%s.Tasks, id)
			return nil
		})).Direct()
	}
	panic(fmt.Sprint("no such grouping: ", s.Grouping))
}

func (c code) aggregate(b *topology.Builder, in stream) topology.Stream[Row] {
	opts, byKey := []topology.BoltOption{topology.Parallelism(c.Tasks), topology.HangAfter(hangAfter)}, topology.ByKey(in, c.key)
	switch c.Aggregate {
	case Running:
		return topology.AddStateful(b, aggregateName, byKey, func(s *bolt.State[int, int]) counter { return counter{c.outside, s} }, opts...)
	case Totals:
		return topology.AddStateful(b, aggregateName, byKey, func(s *bolt.State[int, []ID]) totaller { return totaller{c.outside, s} }, opts...)
	case Windows:
		windows, stragglers := window.Collect(b, aggregateName, window.ByKey(in, c.key).EventTime(ID.Time), window.Tumbling(windowLength), opts...)
		topology.AddSink(b, "stragglers", stragglers.Global(), bolt.Each(func(id ID) error {
			c.with(func(r *Record) { r.Stragglers[id] = true })
			return nil
		}))
		return topology.AddBolt(b, "rows", windows.Shuffle(), bolt.Map(func(w window.Result[int, []ID]) (Row, error) {
			return Row{Key: w.Key, Events: w.Value, Window: w.Start}, nil
		}))
	}
	return topology.AddBolt(b, aggregateName, byKey, bolt.Map(func(id ID) (Row, error) { return Row{Key: id.Key(), Events: []ID{id}}, nil }), opts...)
}
