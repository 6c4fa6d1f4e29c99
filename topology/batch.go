package topology

import (
	"cmp"
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/typed"
	"github.com/gale-stream/gale/internal/spec"
)

// AddBatchBolt is [AddBolt] for a bolt that takes up to size tuples in one call. Each root keeps its own outcome.
//
// A call takes the tuples that are there. It waits for more only if more are expected soon, only while the most
// urgent tuple can afford that, and for at most [BatchWait]. The limit of [WaitsOnIO] counts batches, and [Retry]
// tries only the items that failed again.
//
// A batch bolt cannot hedge, be [Shadowed], or have Tick or EndEpoch.
func AddBatchBolt[In, Out any, B bolt.Batcher[In, Out]](b *Builder, name string, in Input[In], size int, newBolt func() B, opts ...BoltOption) Stream[Out] {
	return addStream[Out](b, addBatcher(b, name, spec.Bolt, in, size, newBolt, opts), spec.MainOutput)
}

// AddBatchSink adds a batch bolt that emits nothing.
func AddBatchSink[In any, S bolt.Batcher[In, bolt.None]](b *Builder, name string, in Input[In], size int, newSink func() S, opts ...BoltOption) {
	addBatcher(b, name, spec.Sink, in, size, newSink, opts)
}

func addBatcher[In, Out any, B bolt.Batcher[In, Out]](b *Builder, name string, kind spec.Kind, in Input[In], size int, newBolt func() B, opts []BoltOption) *node {
	code := codeOf[In, Out](constructorOf(newBolt))
	code.part.Batched = typed.ExecuteBatch[In, Out]
	sized := option(func(c *spec.Component) { c.Calls.Batch = nonZero(size) })
	return b.addPair(name, kind, in.feeds, code, append(slices.Clip(opts), sized))
}

// BatchWait sets the longest time that a batch bolt's tuple waits for more tuples. With 0, a batch is whatever has
// queued up. The default is the time that a call of the bolt takes, up to 50 ms.
func BatchWait(d time.Duration) BoltOption {
	return option(func(c *spec.Component) { c.Calls.BatchWait = cmp.Or(d, time.Nanosecond) })
}
