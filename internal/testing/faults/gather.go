package faults

import (
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

// The shapes that need two answers of three. The third branch fails for some events, and is too slow for others.
const (
	Gather     Shape = "gather"
	GatherEach Shape = "gather over a list"
)

const gathered = 3

// drawGathers turns a stage of some pipelines into a gather, if the guarantee leaves room for that.
func drawGathers(s *Scenario) {
	d := dice{rand.New(rand.NewPCG(s.Seed, 11))}
	for i := range s.Job.Pipelines {
		p := &s.Job.Pipelines[i]
		partial := slices.ContainsFunc(p.Stages, func(s Stage) bool { return s.Partial })
		room := p.Source.Guarantee == 0 || p.Source.Guarantee <= 0.5 && !partial
		if stage := d.IntN(len(p.Stages)); room && (stage > 0 || p.Source.Backlog == 0) && d.oneIn(2) {
			p.Stages[stage].Shape = pick(d, Gather, GatherEach)
		}
	}
}

// failsThird and outlastsThird report what the third branch of a gather does with an event.
func failsThird(id ID) bool { return id.Offset%8 == 1 }
func (s Source) outlastsThird(id ID) bool {
	return id.Offset%8 == 2 && s.Deadline > 0 && s.Deadline < hangAfter
}

// share returns the most that an event is worth after a stage, as far as a gather's branches decide that.
func (s Source) share(stage Stage, id ID) float64 {
	if (stage.Shape == Gather || stage.Shape == GatherEach) && (failsThird(id) || s.outlastsThird(id)) {
		return (gathered - 1.0) / gathered
	}
	return 1
}

// third passes an event on, unless it is one that the third branch does not answer for.
func (c stages[E]) third(call *bolt.Call[E], e E) error {
	call.Emit(e)
	switch {
	case failsThird(e.id()):
		return errors.New("the third branch has no answer")
	case c.Source.outlastsThird(e.id()):
		<-call.Context().Done()
		return call.Context().Err()
	}
	return nil
}

// item is an element of the list that a gather forks over.
type item[E event] struct {
	Event E
	Index int
}

func (c stages[E]) gather(b *topology.Builder, name string, s Stage, in topology.Stream[E]) topology.Stream[E] {
	type stream = topology.Stream[E]
	waits := []topology.BoltOption{topology.WaitsOnIO(1024), topology.HangAfter(hangAfter)}
	if s.Shape == GatherEach {
		list := func(e E) []item[E] { return []item[E]{{e, 0}, {e, 1}, {e, 2}} }
		all := topology.GatherEach(b, name+"-gather", in, gathered-1, list, func(items topology.Stream[item[E]]) stream {
			return c.relay(b, name, name, s, topology.AddBolt(b, name+"-item", items.Shuffle(), bolt.Of(func(call *bolt.Call[E], i item[E]) error {
				if i.Index == gathered-1 {
					return c.third(call, i.Event)
				}
				call.Emit(i.Event)
				return nil
			}), waits...))
		})
		return topology.AddBolt(b, name+"-merge", all.Shuffle(), bolt.Of(func(call *bolt.Call[E], a topology.ItemAnswers[E, item[E], E]) error {
			return c.checkAnswers(call, name, topology.Answers[E, E]{Forked: a.Forked, Values: a.Values, Answered: a.Answered})
		}))
	}
	branch := func(suffix string) func(stream) stream {
		return func(in stream) stream { return c.relay(b, name, name+suffix, s, in) }
	}
	all := topology.Gather(b, name+"-gather", in, gathered-1, branch("-first"), branch("-second"), func(in stream) stream {
		return branch("-third")(topology.AddBolt(b, name+"-item", in.Shuffle(), bolt.Of(c.third), waits...))
	})
	return topology.AddBolt(b, name+"-merge", all.Shuffle(), bolt.Of(func(call *bolt.Call[E], a topology.Answers[E, E]) error {
		return c.checkAnswers(call, name, a)
	}))
}

// checkAnswers passes an event on. Enough branches must have answered with it, and its level be at most their share.
func (c stages[E]) checkAnswers(call *bolt.Call[E], name string, a topology.Answers[E, E]) error {
	answers := 0
	for i, values := range a.Values {
		var want []E
		if a.Answered[i] {
			want, answers = []E{a.Forked}, answers+1
		}
		if !slices.Equal(values, want) {
			c.wrong("%s gave %v", name, a)
		}
	}
	if answers < gathered-1 || call.Level() > float64(answers)/gathered {
		c.wrong("%s gave %v at the level %v", name, a, call.Level())
	}
	call.Emit(a.Forked)
	return nil
}
