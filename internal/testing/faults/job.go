package faults

import (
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
	defer c.port(b)
	events := c.source(b)
	c.log(b, events)
	if c.Source.Dated {
		events = c.date(b, events)
	}
	events = c.ruled(b, events)
	for i, s := range c.Stages {
		events = c.stage(b, stageName(i), s, events)
	}
	rows, tasks := c.aggregate(b, events), topology.Parallelism(c.Sink.Tasks)
	in := topology.ByKey(rows, func(r Row) int { return r.Key })
	switch {
	case c.Sink.Pinned:
		topology.AddSink(b, "sink", in, func() *pinnedSink { return &pinnedSink{plainSink{post{code: c}}} }, tasks)
	case c.Sink.Shadow == 0:
		topology.AddSink(b, "sink", in, func() *plainSink { return &plainSink{post{code: c}} }, tasks)
	default:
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
	newReader := func() *reader { return &reader{subscriber: *newSubscriber()} }
	switch {
	case s.Resumes && s.Watched:
		events = topology.AddSpout(b, "source", func() watchedReader { return watchedReader{newReader(), observer{c.outside}} }, opts...)
	case s.Resumes:
		events = topology.AddSpout(b, "source", newReader, opts...)
	case s.Watched:
		events = topology.AddSpout(b, "source", func() watchedSubscriber { return watchedSubscriber{newSubscriber(), observer{c.outside}} }, opts...)
	case s.Live:
		events = topology.AddSpout(b, "source", func() *listener { return &listener{subscriber: newSubscriber()} }, opts...)
	default:
		events = topology.AddSpout(b, "source", newSubscriber, opts...)
	}
	if s.Watched {
		topology.AddSink(b, "missed", topology.Missed(events).Shuffle(), discard[spout.Root[ID]]())
	}
	if s.Ranked {
		topology.Prioritize(events, priority.Func("offset", ID.Priority))
	}
	return events
}

func discard[T any]() func() bolt.Func[T, bolt.None] { return bolt.Each(func(T) error { return nil }) }

func (c code) aggregate(b *topology.Builder, in stream) topology.Stream[Row] {
	opts, byKey := []topology.BoltOption{topology.Parallelism(c.Tasks), topology.HangAfter(hangAfter)}, topology.ByKey(in, c.key)
	if opts = append(opts, c.stateOptions()...); c.State.Form != "" {
		return c.formed(b, in, opts)
	}
	switch c.Aggregate {
	case Running:
		return topology.AddStateful(b, aggregateName, byKey, func(s *bolt.State[int, int]) counter { return counter{c.outside, s} }, opts...)
	case Totals:
		return topology.AddStateful(b, aggregateName, byKey, func(s *bolt.State[int, []ID]) totaller { return totaller{c.outside, s, map[ID]uint64{}} }, opts...)
	case Windows:
		keyed := window.ByKey(in, c.key)
		if c.Collected {
			released := topology.AddBolt(b, "release", c.collect(b, "wait", keyed, 3*windowLength/2).Shuffle(),
				bolt.Of(func(call *bolt.Call[ID], w window.Result[int, []ID]) error {
					for _, id := range w.Value {
						call.Emit(id)
					}
					return nil
				}))
			keyed = window.ByKey(released, ID.Key) // a panic here would cost a whole window
		}
		return rowsOf(b, c.collect(b, aggregateName, keyed, windowLength, opts...), windowRow)
	}
	return topology.AddBolt(b, aggregateName, byKey, bolt.Map(func(id ID) (Row, error) { return Row{Key: id.Key(), Events: []ID{id}}, nil }), opts...)
}

func (c code) collect(b *topology.Builder, name string, in window.Input[int, ID], length time.Duration, opts ...topology.BoltOption,
) topology.Stream[window.Result[int, []ID]] {
	windows, late := window.Collect(b, name, in.EventTime(ID.Time), window.Tumbling(length), opts...)
	c.noteStragglers(b, name, late)
	return windows
}

func (c code) noteStragglers(b *topology.Builder, name string, late stream) {
	topology.AddSink(b, name+"-stragglers", late.Global(), bolt.Each(func(id ID) error {
		c.with(func(r *Record) { r.Stragglers[id] = true })
		return nil
	}))
}
