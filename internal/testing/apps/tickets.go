package apps

import (
	"context"
	"errors"
	"flag"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/topology"
)

// Draw is a request to [Tickets], for the next ticket of a key.
type Draw struct {
	Key int
	// More is how many of the following keys also have a ticket drawn, so that few requests make much state.
	More int
	// Stuck has the call never return.
	Stuck bool
}

// Tickets answers with the numbers from 1 on, for each key. Its port is "draw". A call that is stuck returns
// when alive ends.
//
//	draw ── spread ── roll
func Tickets(alive context.Context) gale.App {
	var most int
	return gale.App{
		Name: "tickets",
		Flags: func(f *flag.FlagSet) {
			f.IntVar(&most, "most-tasks", 8, "fail to open with more than this `number` of tasks")
		},
		Build: func(b *topology.Builder, _ []string) error {
			service.AddPort(b, "draw", func(draws topology.Stream[Draw]) topology.Stream[int] {
				each := topology.AddBolt(b, "spread", draws.Shuffle(), bolt.Of(spread), topology.Parallelism(2))
				return topology.AddStateful(b, "roll", topology.ByKey(each, func(d Draw) int { return d.Key }),
					func(s *bolt.State[int, int]) roll { return roll{s, most, alive} }, topology.Parallelism(2))
			}, topology.Parallelism(2), topology.Deadline(time.Second))
			return nil
		},
	}
}

// unanswered marks a draw that no caller waits for.
const unanswered = -1

func spread(c *bolt.Call[Draw], d Draw) error {
	c.Emit(d)
	for i := range d.More {
		c.Emit(Draw{Key: d.Key + 1 + i, More: unanswered})
	}
	return nil
}

type roll struct {
	drawn *bolt.State[int, int]
	most  int
	alive context.Context
}

func (r roll) Open(_ context.Context, t bolt.Task) error {
	if t.Index >= r.most {
		return errors.New("there are too many tasks")
	}
	return nil
}

func (r roll) Execute(c *bolt.Call[int], d Draw) error {
	if d.Stuck {
		<-r.alive.Done()
		return r.alive.Err()
	}
	ticket := r.drawn.Get(d.Key) + 1
	r.drawn.Set(d.Key, ticket)
	if d.More != unanswered {
		c.Emit(ticket)
	}
	return nil
}
