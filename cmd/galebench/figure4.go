package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

// token is a tuple of Figure 4.
type token struct {
	Root int
	// Visited has bit i set if bolt i had a part in it.
	Visited uint16
	// Level is the weakest product of the levels that those bolts reached.
	Level float64
}

func (t token) itself() token { return t }

// joined merges the tokens of a join's branches.
func joined(g topology.Gathered[token, token]) token {
	t := g.Forked
	for _, branch := range g.Values {
		for _, other := range branch {
			t.Visited, t.Level = t.Visited|other.Visited, min(t.Level, other.Level)
		}
	}
	return t
}

// whole reports whether every bolt had a part in the token, but for the loser of the race.
func (t token) whole() bool {
	const all = 1<<14 - 2
	return t.Visited == all&^(1<<8) || t.Visited == all&^(1<<9)
}

// figure4 is the fork graph in Figure 4 of the paper. Bolt i takes i ms, give or take a fifth.
type figure4 struct {
	seed uint64
	// overlap, if set, makes each bolt an I/O bolt with so many calls at once.
	overlap                   int
	ignoresBudgets, fakeClock bool
	// arrived is called with each token that bolt 1 is done with. Its calls overlap only if those of bolts do.
	arrived func(token)
}

// add adds the thirteen bolts and no others, since each further one would shrink the static budgets.
func (f figure4) add(b *topology.Builder, roots topology.Stream[token]) {
	type stream = topology.Stream[token]
	step := func(i int) func(stream) stream {
		return func(in stream) stream { return addStep(b, f, i, in, token.itself) }
	}
	all := topology.JoinAll(b, "all", step(12)(step(13)(roots)),
		func(in stream) stream { return step(3)(step(7)(in)) },
		func(in stream) stream {
			return addStep(b, f, 2, topology.JoinAll(b, "both", step(10)(in), step(5), step(6)), joined)
		},
		func(in stream) stream { return step(4)(topology.Race(b, "either", step(11)(in), step(8), step(9))) })

	topology.AddSink(b, "1", all.Shuffle(), bolt.Of(func(c *bolt.SinkCall, g topology.Gathered[token, token]) error {
		t := f.work(c, 1, joined(g))
		if !t.whole() {
			return fmt.Errorf("root %d came by the bolts %014b", t.Root, t.Visited)
		}
		f.arrived(t)
		return nil
	}), f.options(1)...)
}

func addStep[In any](b *topology.Builder, f figure4, i int, in topology.Stream[In], tokenOf func(In) token) topology.Stream[token] {
	return topology.AddBolt(b, strconv.Itoa(i), in.Shuffle(), bolt.Of(func(c *bolt.Call[token], v In) error {
		c.Emit(f.work(c, i, tokenOf(v)))
		return nil
	}), f.options(i)...)
}

func (f figure4) options(i int) []topology.BoltOption {
	opts := []topology.BoltOption{topology.Length(time.Duration(i) * time.Millisecond)}
	if f.overlap > 0 {
		opts = append(opts, topology.WaitsOnIO(f.overlap))
	}
	return opts
}

// budgeted is a call of any bolt.
type budgeted interface {
	Budget() time.Duration
	Context() context.Context
	Achieved(level float64)
}

// work has bolt i wait out its length, or stop when its budget ends or its result is no longer wanted.
// Oversleeping earns no level.
func (f figure4) work(c budgeted, i int, t token) token {
	length := f.length(i, t.Root)
	began, allowed := time.Now(), length
	if !f.ignoresBudgets {
		allowed = min(length, c.Budget())
	}
	f.wait(c.Context(), began.Add(allowed))
	level := float64(min(time.Since(began), allowed)) / float64(length)
	c.Achieved(level)
	return token{Root: t.Root, Visited: t.Visited | 1<<i, Level: t.Level * level}
}

func (f figure4) wait(ctx context.Context, end time.Time) {
	if !f.fakeClock {
		waitUntil(end, func() bool { return ctx.Err() != nil })
		return
	}
	ctx, cancel := context.WithDeadline(ctx, end)
	defer cancel()
	<-ctx.Done()
}

// length is the same for a bolt and a root in every run with the same seed.
func (f figure4) length(i, root int) time.Duration {
	const spread = 0.2
	draw := rand.New(rand.NewPCG(f.seed, uint64(root<<4|i))).Float64()
	return time.Duration(float64(i) * float64(time.Millisecond) * (1 - spread + 2*spread*draw))
}
