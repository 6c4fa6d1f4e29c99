package faults

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

// event is a type in which events go through a stage.
type event interface {
	comparable
	id() ID
}

func (id ID) id() ID { return id }

// parcel is an event with marshalling methods, which the engine must run as user code.
type parcel struct {
	ID
	Pipeline string
	ballast  string
}

// outsides holds those of the current run by name, since a marshalling method has no other way to its faults.
var outsides sync.Map

func (p parcel) sabotage(kind Kind) {
	o, _ := outsides.Load(p.Pipeline)
	o.(*outside).sabotage(kind, "", p.ID)
}

func (p parcel) MarshalBinary() ([]byte, error) {
	p.sabotage(PanicInMarshal)
	return json.Marshal(p)
}

func (p *parcel) UnmarshalBinary(data []byte) error {
	err := json.Unmarshal(data, p)
	if err == nil {
		*p = newParcel(p.ID, p.Pipeline)
		p.sabotage(PanicInUnmarshal)
	}
	return err
}

func (c code) stage(b *topology.Builder, name string, s Stage, in stream) stream {
	if !s.Marshals {
		return stages[ID]{c}.add(b, name, s, in)
	}
	packed := topology.AddBolt(b, name+"-pack", in.Shuffle(), bolt.Map(func(id ID) (parcel, error) { return newParcel(id, c.Name), nil }))
	passed := stages[parcel]{c}.add(b, name, s, packed)
	return topology.AddBolt(b, name+"-unpack", passed.Shuffle(), bolt.Map(func(p parcel) (ID, error) { return p.ID, nil }))
}

// stages makes the stages that carry an E.
type stages[E event] struct{ code }

func (c stages[E]) key(e E) int { return c.code.key(e.id()) }

func (c stages[E]) add(b *topology.Builder, name string, s Stage, in topology.Stream[E]) topology.Stream[E] {
	branch := func(suffix string, extra time.Duration) func(topology.Stream[E]) topology.Stream[E] {
		s := s
		s.Cost += extra
		return func(in topology.Stream[E]) topology.Stream[E] { return c.relay(b, name, name+suffix, s, in) }
	}
	race := func(in topology.Stream[E]) topology.Stream[E] {
		return topology.Race(b, name+"-race", in, branch("-quick", 0), branch("-slow", ms))
	}
	switch s.Shape {
	case Race:
		return race(in)
	case Join:
		return c.join(b, name, in, branch("-left", 0), branch("-right", ms))
	case Nested:
		return c.join(b, name, in, race, branch("-right", 0))
	case Gather, GatherEach:
		return c.gather(b, name, s, in)
	case Tapped:
		topology.AddSink(b, name+"-tap", in.RoundRobin(), discard[E](), topology.Parallelism(s.Tasks))
	}
	return branch("", 0)(in)
}

func (c stages[E]) join(b *topology.Builder, name string, in topology.Stream[E], left, right func(topology.Stream[E]) topology.Stream[E]) topology.Stream[E] {
	joined := topology.Join(b, name+"-join", in, left, right)
	return topology.AddBolt(b, name+"-merge", joined.Shuffle(), bolt.Map(func(j topology.Joined[E, E, E]) (E, error) {
		if want := []E{j.Forked}; !slices.Equal(j.Left, want) || !slices.Equal(j.Right, want) {
			c.wrong("%s gave %v", name, j)
		}
		return j.Forked, nil
	}))
}

// relay adds one bolt of a stage.
func (c stages[E]) relay(b *topology.Builder, stage, name string, s Stage, in topology.Stream[E]) topology.Stream[E] {
	opts := []topology.BoltOption{topology.Parallelism(s.Tasks), topology.HangAfter(hangAfter)}
	if s.IO > 0 {
		opts = append(opts, topology.WaitsOnIO(s.IO))
	}
	if s.Retries > 0 {
		opts = append(opts, topology.Retry(s.Retries, 20*ms))
	}
	newRelay := func() *relay[E] { return &relay[E]{outside: c.outside, Stage: s, component: stage} }
	return addRelay(b, name, s, c.group(b, name, s, in), newRelay, opts)
}

func (c stages[E]) group(b *topology.Builder, name string, s Stage, in topology.Stream[E]) topology.Input[E] {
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
		return in.Custom(func(e E, tasks int) int { return c.key(e) % tasks })
	case Direct:
		return topology.AddBolt(b, name+"-aim", in.Shuffle(), bolt.Of(func(call *bolt.Call[E], e E) error {
			call.EmitTo(e.id().Offset%s.Tasks, e)
			return nil
		})).Direct()
	}
	panic(fmt.Sprint("no such grouping: ", s.Grouping))
}
