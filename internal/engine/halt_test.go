package engine_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/topology"
)

// halt waits for the run to halt, and returns why, with its latest checkpoint.
func (r *run) halt(t *testing.T) (*recovery.Halt, checkpoint.Record) {
	defer r.Close()
	err := r.Wait(t.Context())
	halt, ok := errors.AsType[*recovery.Halt](err)
	require.True(t, ok, "it has ended with %v", err)
	r.Crash()
	return halt, r.Latest().Ended(false)
}

func TestAMissThatWouldWithholdAResultHaltsAndIsExactOnceMended(t *testing.T) {
	for record, text := range map[int]string{
		13:          `the record of "in" at line 26: failed at "check": unlucky`,
		undecodable: `the record of "in" at line 26: failed at "in": not a number`,
		removed:     `the record of "in" at line 26: lost at "in": it was removed`,
	} {
		runOnFakeClock(t, text, func(t *testing.T) {
			var results journal[result]
			var committed journal[int64]
			job := func(records []int) func(*topology.Builder) {
				return func(b *topology.Builder) {
					in := topology.AddSpout(b, "in", playlist{records: records, committed: &committed}.spout)
					addResults(b, addSum(b, addCheck(b, in.Shuffle()).Global()), &results)
				}
			}
			store := new(rig.Store)
			halt, from := storing(store, checkpoint.Record{}).start(t, job(ones(50, map[int]int{25: record}))).halt(t)
			assert.True(t, halt.Withholds)
			assert.Contains(t, halt.Text, text)
			assert.Contains(t, halt.Text, "topology.Guarantee")
			assert.Equal(t, []int64{9, 19}, committed.all())

			s := storing(store, from).start(t, job(ones(50, nil))).finish()
			assert.Equal(t, []result{{Value: 50, Level: 1}}, results.all())
			assert.EqualValues(t, 31, s.Ledger.Emitted)
		})
	}
}

func TestAnAggregateThatFailsHaltsToo(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		halt, from := storing(new(rig.Store), checkpoint.Record{}).start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", playlist{records: ones(13, nil)}.spout)
			addResults(b, addCheck(b, addSum(b, in.Global()).Shuffle()), new(journal[result]))
		}).halt(t)
		assert.Contains(t, halt.Text, `an aggregate: failed at "check": unlucky`)
		assert.EqualValues(t, 1, from.Epoch)
	})
}

type handlingSink struct{ withheld *journal[result] }

func (handlingSink) Execute(*bolt.SinkCall, int) error { return nil }

func (s handlingSink) Withheld(c *bolt.SinkCall, n int) error {
	s.withheld.add(result{Value: n, Level: c.Level()})
	return nil
}

func TestAGuaranteeOrAHandlerAcceptsTheLoss(t *testing.T) {
	records := ones(8, map[int]int{2: undecodable, 5: removed})
	ledger := outcome.Ledger{Emitted: 8, Complete: 6, Failed: 1, Lost: 1}
	runOnFakeClock(t, "guarantee", func(t *testing.T) {
		var results journal[result]
		s := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", playlist{records: records}.spout, topology.Guarantee(0.75))
			addResults(b, addSum(b, in.Global()), &results)
		}).finish()
		assert.Equal(t, []result{{Value: 6, Level: 0.75}}, results.all())
		assert.Equal(t, ledger, s.Ledger)
		assert.Equal(t, outcome.Ledger{Failed: 1, Lost: 1}, s.Components[0].Misses)
	})
	runOnFakeClock(t, "handler", func(t *testing.T) {
		var withheld journal[result]
		s := cluster{}.start(t, func(b *topology.Builder) {
			sums := addSum(b, topology.AddSpout(b, "in", playlist{records: records}.spout).Global())
			topology.AddSink(b, "out", sums.Global(), func() handlingSink { return handlingSink{&withheld} }, topology.Shadowed())
		}).finish()
		assert.Equal(t, []result{{Value: 6, Level: 0.75}}, withheld.all())
		assert.Equal(t, ledger, s.Ledger)
	})
}

func TestRemovedRecordsDoNotHoldBackTheRecordsAroundThem(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var results journal[result]
		s := cluster{}.start(t, func(b *topology.Builder) {
			addResults(b, topology.AddSpout(b, "in", playlist{records: ones(4, map[int]int{1: removed})}.spout), &results)
		}).finish()
		assert.Equal(t, slices.Repeat([]result{{Value: 1, Level: 1}}, 3), results.all())
		assert.Equal(t, 0.75, s.Tally.Level())
	})
}

func TestASourceWhoseFirstRecordsAllFailStops(t *testing.T) {
	job := func(records ...int) func(*topology.Builder) {
		return func(b *topology.Builder) {
			topology.AddSink(b, "out", topology.AddSpout(b, "in", playlist{records: records}.spout).Shuffle(), discard)
		}
	}
	onFakeClock(t, func(t *testing.T) {
		halt, _ := cluster{}.start(t, job(undecodable, undecodable)).halt(t)
		assert.Contains(t, halt.Text, `"in" has read 2 records and could decode none; the first: not a number`)
		assert.False(t, halt.Withholds)

		halt, _ = cluster{}.start(t, job(append(slices.Repeat([]int{undecodable}, 100), 1)...)).halt(t)
		assert.Contains(t, halt.Text, "100 records")

		assert.Equal(t, outcome.Ledger{Emitted: 3, Complete: 1, Failed: 2}, cluster{}.start(t, job(undecodable, undecodable, 1)).finish().Ledger)
	})
}

func TestATotalThatARestartHasLostHaltsRatherThanFallSilent(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := storing(new(rig.Store), checkpoint.Record{}).start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", playlist{records: ones(50, nil)}.spout)
			addResults(b, topology.AddBolt(b, "epochs", in.Global(), func() *summer { return &summer{running: true} }), new(journal[result]))
		})
		time.Sleep(2500 * ms)
		require.NoError(t, r.Kill(0))
		halt, from := r.halt(t)
		assert.Contains(t, halt.Text, "a bolt kept them outside keyed state")
		assert.EqualValues(t, 2, from.Epoch)
	})
}
