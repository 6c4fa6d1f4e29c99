package topology_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

func ExampleHedge() {
	run(func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values("first"))
		answers := topology.AddBolt(b, "ask", in.Shuffle(), bolt.Of(func(c *bolt.Call[string], question string) error {
			if c.IsHedge() {
				c.Emit("the second replica answers " + question)
				return nil
			}
			<-c.Context().Done() // the first replica is stuck
			return c.Context().Err()
		}), topology.WaitsOnIO(16), topology.HedgeAfter(time.Millisecond), topology.HedgeAtMost(1)) // Hedge alone needs calls to learn from
		topology.AddSink(b, "print", answers.Shuffle(), printer[string])
	})
	// Output: the second replica answers first
}

func ExampleAddBatchBolt() {
	run(func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values(3, 1, 2))
		names := topology.AddBatchBolt(b, "look-up", in.Shuffle(), 32, bolt.MapBatch(func(_ context.Context, ids []int) ([]string, error) {
			var found []string // as from one query for all the ids
			for _, id := range ids {
				found = append(found, fmt.Sprint("user ", id))
			}
			return found, nil
		}), topology.WaitsOnIO(1))
		topology.AddSink(b, "print", names.Shuffle(), printer[string])
	})
	// Output:
	// user 3
	// user 1
	// user 2
}

// endsEpochs is a sink and a batch sink that gathers.
type endsEpochs struct{}

func (endsEpochs) Execute(*bolt.SinkCall, int) error                               { return nil }
func (endsEpochs) ExecuteBatch(context.Context, []bolt.Item[int, bolt.None]) error { return nil }
func (endsEpochs) EndEpoch(*bolt.SinkCall, bolt.Epoch) error                       { return nil }

// picky is a sink and a batch sink that refuses whatever it is told of hedges and batches.
type picky struct{}

func (picky) Execute(*bolt.SinkCall, int) error                               { return nil }
func (picky) ExecuteBatch(context.Context, []bolt.Item[int, bolt.None]) error { return nil }
func (picky) CheckOptions(o bolt.Options) []bolt.Refusal {
	return []bolt.Refusal{{Option: fmt.Sprintf("Hedge %v and Batch %d", o.Hedge, o.Batch)}}
}

func TestBuildRefusesHedgesAndBatchesThatCannotWork(t *testing.T) {
	type adder = func(b *topology.Builder, in topology.Input[int])
	plain := func(sink bolt.Sink[int], opts ...topology.BoltOption) adder {
		return func(b *topology.Builder, in topology.Input[int]) {
			topology.AddSink(b, "sink", in, func() bolt.Sink[int] { return sink }, opts...)
		}
	}
	batched := func(sink bolt.Batcher[int, bolt.None], size int, opts ...topology.BoltOption) adder {
		return func(b *topology.Builder, in topology.Input[int]) {
			topology.AddBatchSink(b, "sink", in, size, func() bolt.Batcher[int, bolt.None] { return sink }, opts...)
		}
	}
	one, many, io := discard(), bolt.EachBatch(func(context.Context, []int) error { return nil })(), topology.WaitsOnIO(8)
	for _, c := range []struct {
		add  adder
		kind topology.FaultKind
		want string
	}{
		{plain(one, topology.Hedge()), topology.InvalidOption, "add WaitsOnIO"},
		{plain(one, topology.HedgeAfter(time.Second), topology.WaitsOnIO(1)), topology.InvalidOption, "a limit of 2 or more"},
		{plain(one, io, topology.Hedge(), topology.Shadowed()), topology.InvalidOption, "write a result twice"},
		{plain(endsEpochs{}, io, topology.Hedge()), topology.InvalidOption, "gather a tuple twice"},
		{plain(one, io, topology.HedgeAfter(0)), topology.InvalidValue, "delay of its hedges"},
		{plain(one, io, topology.HedgeAtMost(0), topology.Hedge()), topology.InvalidValue, "cap on its hedges"},
		{plain(one, io, topology.HedgeAtMost(5)), topology.InvalidValue, "cap on its hedges"},
		{plain(one, io, topology.HedgeAtMost(math.NaN())), topology.InvalidValue, "cap on its hedges"},
		{plain(picky{}, io, topology.Hedge()), topology.Refused, "Hedge true and Batch 0"},
		{plain(one, topology.BatchWait(0)), topology.InvalidOption, "takes no batches"},
		{batched(many, 0), topology.InvalidValue, "from 1 to 4096"},
		{batched(many, 4097), topology.InvalidValue, "from 1 to 4096"},
		{batched(many, 8, topology.BatchWait(-time.Second)), topology.InvalidValue, "a batch waits for -1s"},
		{batched(many, 8, io, topology.Hedge()), topology.InvalidOption, "a batch bolt cannot hedge"},
		{batched(many, 8, topology.Shadowed()), topology.InvalidOption, "cannot be Shadowed"},
		{batched(endsEpochs{}, 8), topology.InvalidOption, "aggregate in a bolt after it"},
		{batched(picky{}, 8), topology.Refused, "Hedge false and Batch 8"},
	} {
		_, err := topology.Build("test", func(b *topology.Builder) { c.add(b, topology.AddSpout(b, "in", spout.Values(1)).Shuffle()) })
		faults, _ := errors.AsType[topology.Faults](err)
		require.Len(t, faults, 1, c.want)
		assert.Equal(t, c.kind, faults[0].Kind, c.want)
		assert.Contains(t, faults[0].String(), c.want)
	}
}

// miscounting is a batch bolt that gives too few results, and notes that it is opened and closed.
type miscounting struct {
	bolt.BatchFunc[int, int]
	events *[]string
}

func (m miscounting) Open(context.Context, bolt.Task) error {
	*m.events = append(*m.events, "open")
	return nil
}

func (m miscounting) Close() error {
	*m.events = append(*m.events, "close")
	return nil
}

func TestABatchBoltIsOpenedAndClosedAndMustGiveAResultForEachValue(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		var events []string
		feed := topotest.NewFeed[int](h)
		h.Start(func(b *topology.Builder) {
			topology.AddBatchBolt(b, "batch", topology.AddSpout(b, "in", feed.Spout).Shuffle(), 4, func() miscounting {
				return miscounting{bolt.MapBatch(func(_ context.Context, values []int) ([]int, error) { return values[1:], nil })(), &events}
			})
		})
		feed.Send(1, 2)
		h.Drain()
		assert.Equal(t, []string{"open", "close"}, events)
		assert.Equal(t, outcome.Ledger{Emitted: 2, Failed: 2}, h.Ledger())
		assert.Contains(t, h.Errors()["batch"][0], "1 results for a batch of 2")
	})
}
