package engine_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/window"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/operator"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func TestWithNoStoreNothingIsAcknowledgedWhileItIsOnlyInMemory(t *testing.T) {
	runOnFakeClock(t, "in a sink", func(t *testing.T) {
		var committed journal[int64]
		up := time.Now().Add(10 * time.Second)
		r := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", playlist{records: ones(30, nil), committed: &committed}.spout)
			topology.AddSink(b, "out", in.Global(), func() downUntil { return downUntil(up) }, topology.Shadowed())
		})
		time.Sleep(9 * time.Second)
		assert.Empty(t, committed.all())
		out := r.component("out")
		assert.EqualValues(t, 30, out.Unwritten)
		assert.Equal(t, "unavailable", out.Outage)
		r.finish()
		assert.EqualValues(t, 30, last(&committed))
	})
	runOnFakeClock(t, "in state", func(t *testing.T) {
		var committed journal[int64]
		cluster{}.start(t, func(b *topology.Builder) {
			addSum(b, topology.AddSpout(b, "in", playlist{records: ones(30, nil), committed: &committed}.spout).Global())
		}).finish()
		assert.Equal(t, []int64{30}, committed.all())
	})
}

type downUntil time.Time

func (downUntil) Execute(*bolt.SinkCall, int) error { return nil }

func (d downUntil) EndEpoch(*bolt.SinkCall, bolt.Epoch) error {
	if time.Now().Before(time.Time(d)) {
		return bolt.ErrUnavailable
	}
	return nil
}

func TestASpoutIsToldIfItsStateStartsEmpty(t *testing.T) {
	start := func(t *testing.T, tune func(*engine.Config)) (spout.Resumption, checkpoint.Record) {
		var prepared journal[spout.Resumption]
		r := cluster{tune: tune}.start(t, func(b *topology.Builder) {
			addSum(b, topology.AddSpout(b, "in", playlist{records: ones(3, nil), prepared: &prepared}.spout).Global())
		})
		r.finish()
		return last(&prepared), r.Latest().Ended(true)
	}
	onFakeClock(t, func(t *testing.T) {
		store := new(rig.Store)
		first, from := start(t, func(cfg *engine.Config) { cfg.Store = store })
		assert.ErrorContains(t, first.Refusal, "--fresh, or do without it with --drop-state sum")
		assert.False(t, first.StartOver || first.CommitsAtEnd)

		for name, c := range map[string]struct {
			tune      func(*engine.Config)
			startOver bool
		}{
			"resumed":       {func(cfg *engine.Config) { cfg.Store, cfg.From = store, from }, false},
			"fresh":         {func(cfg *engine.Config) { cfg.Fresh = true }, true},
			"spout dropped": {func(cfg *engine.Config) { cfg.Dropped = []string{"in"} }, true},
			"bolt dropped":  {func(cfg *engine.Config) { cfg.Dropped = []string{"sum"} }, false},
		} {
			got, _ := start(t, c.tune)
			assert.NoError(t, got.Refusal, name)
			assert.Equal(t, c.startOver, got.StartOver, name)
		}
	})
}

func TestEmptyWindowsRefuseNoStartButAFreshOneReadsAgain(t *testing.T) {
	for _, fresh := range []bool{false, true} {
		runOnFakeClock(t, fmt.Sprint(fresh), func(t *testing.T) {
			var prepared journal[spout.Resumption]
			cluster{tune: func(cfg *engine.Config) { cfg.Fresh = fresh }}.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", playlist{records: ones(3, nil), prepared: &prepared}.spout)
				window.Count(b, "count", window.Global(in), window.Tumbling(time.Hour))
			}).finish()
			assert.NoError(t, last(&prepared).Refusal)
			assert.Equal(t, fresh, last(&prepared).StartOver)
		})
	}
}

// annotating emits one tuple from each of two partitions, and forgets the first.
type annotating struct {
	from  *journal[spout.Positions]
	notes *journal[map[string]string]
}

func (a annotating) Prepare(r spout.Resumption) { a.notes.add(r.Notes) }

func (a annotating) Resume(_ context.Context, from spout.Positions) error {
	a.from.add(from)
	return nil
}

func (annotating) Next(c *spout.Call[int]) error {
	for _, partition := range []string{"gone", "kept"} {
		c.Annotate(partition, "at \xff"+partition)
		c.EmitAt(1, spout.Position{Partition: partition, Offset: 7}, spout.Timing{})
		c.Annotate(partition, "for tuples that never come")
	}
	time.Sleep(1500 * ms)
	c.Forget("gone")
	return io.EOF
}

func TestNotesAreStoredWithTheirPositionsUntilThoseAreForgotten(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		a, store := annotating{new(journal[spout.Positions]), new(journal[map[string]string])}, new(rig.Store)
		var from checkpoint.Record
		for range 2 {
			r := storing(store, from).start(t, func(b *topology.Builder) {
				topology.AddSink(b, "out", topology.AddSpout(b, "in", func() annotating { return a }).Shuffle(), discard)
			})
			assert.Equal(t, outcome.Ledger{Emitted: 2, Complete: 2}, r.finish().Ledger)
			from = r.Latest().Ended(true).Without(nil)
		}
		assert.Equal(t, spout.Positions{"kept": 8}, last(a.from))
		assert.Equal(t, map[string]string{"kept": "at \xffkept"}, last(a.notes))
	})
}

type tickingSink struct{}

func (tickingSink) Execute(*bolt.SinkCall, int) error { return nil }
func (tickingSink) Tick(*bolt.SinkCall) error         { return nil }

func TestNothingIsAcknowledgedThatWaitsInFieldsForATick(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		_, err := storing(new(rig.Store), checkpoint.Record{}).open(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", playlist{records: ones(5, nil)}.spout, topology.Live())
			topology.AddSink(b, "out", in.Global(), func() tickingSink { return tickingSink{} }, topology.TickEvery(time.Hour))
		})
		assert.ErrorContains(t, err, operator.TickProblem)
	})
}
