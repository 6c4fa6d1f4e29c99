package main

import (
	"fmt"
	"io"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// item is a tuple of a chain. Seq counts from 0, and Value starts as the same number.
type item struct {
	Seq   int
	Value uint64
}

func newItem(seq int) item { return item{Seq: seq, Value: uint64(seq)} }

// The step of Knuth's linear congruential generator.
const multiplier, increment = 6364136223846793005, 1442695040888963407

func churn(value uint64, steps int) uint64 {
	for range steps {
		value = value*multiplier + increment
	}
	return value
}

// chain is three CPU-bound bolts in a row, and a sink that checks their work.
type chain struct {
	// steps is how many steps of the generator each bolt takes, and tasks how many tasks it has.
	steps, tasks int
	// arrived is called, one call at a time, with each item that is right and has not come before.
	arrived func(item)
}

func (ch chain) add(b *topology.Builder, items topology.Stream[item]) {
	names := []string{"first", "second", "third"}
	for _, name := range names {
		items = topology.AddBolt(b, name, items.Shuffle(), bolt.Of(func(c *bolt.Call[item], it item) error {
			c.Emit(item{Seq: it.Seq, Value: churn(it.Value, ch.steps)})
			return nil
		}), topology.Parallelism(ch.tasks))
	}

	// Any number of steps comes to one multiplication and one addition, so checking costs little.
	offset := churn(0, len(names)*ch.steps)
	factor := churn(1, len(names)*ch.steps) - offset
	var seen []uint64 // a bit for each item
	topology.AddSink(b, "check", items.Global(), bolt.Each(func(it item) error {
		word, bit := it.Seq/64, uint64(1)<<(it.Seq%64)
		for len(seen) <= word {
			seen = append(seen, 0)
		}
		if want := uint64(it.Seq)*factor + offset; it.Value != want {
			return fmt.Errorf("item %d has the value %d, and should have %d", it.Seq, it.Value, want)
		}
		if seen[word]&bit != 0 {
			return fmt.Errorf("item %d came twice", it.Seq)
		}
		seen[word] |= bit
		ch.arrived(it)
		return nil
	}))
}

// perNext is the most items that a spout emits in one call.
const perNext = 256

// flood is a spout that emits items as fast as they are admitted. It ends after so many of them, or
// after so long.
type flood struct {
	items  int
	length time.Duration

	start time.Time
	sent  int
}

func (f *flood) spout() *flood { return f }

func (f *flood) Next(c *spout.Call[item]) error {
	if f.start.IsZero() {
		f.start = time.Now()
	} else if f.sent == f.items || time.Since(f.start) >= f.length {
		return io.EOF
	}
	for range min(perNext, f.items-f.sent) {
		c.Emit(newItem(f.sent))
		f.sent++
	}
	return nil
}
