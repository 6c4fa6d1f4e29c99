package engine_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/topology"
)

func TestRewindCommitsNoEpochThatASlowBoltStillHolds(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		store, db := new(rig.Store), newDatabase()
		build := func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", tape{count: 40, partitions: 1, pause: 100 * ms, burst: 1}.spout)
			sums := topology.AddBolt(b, "sum", in.Global(), func() *laggard { return new(laggard) })
			rows := topology.AddBolt(b, "row", sums.Global(), bolt.Map(func(sum int) (count, error) { return count{N: sum}, nil }))
			topology.AddSink(b, "db", rows.Global(), db.sink, topology.Shadowed())
		}
		first := storing(store, checkpoint.Record{}, topology.Recovery(topology.Rewind)).start(t, build)
		time.Sleep(4500 * ms)
		first.Hold(true)
		first.Close()
		record, _ := first.Committed()
		require.Positive(t, record.Epoch)
		storing(store, record, topology.Recovery(topology.Rewind)).start(t, build).finish()
		total := 0
		for row, times := range db.rows {
			total += row.N * times
		}
		assert.Equal(t, 39*40/2, total)
	})
}

// slowSightings takes longer to end an epoch than that takes to pass.
type slowSightings struct{ sightings }

func (s slowSightings) EndEpoch(c *bolt.Call[count], e bolt.Epoch) error {
	time.Sleep(1500 * ms)
	return s.sightings.EndEpoch(c, e)
}

func TestEpochsWithNoNewsDoNotPileUpAtASlowStatefulBolt(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		began := time.Now()
		r := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", tape{count: 3, partitions: 1, pause: 20 * time.Second, burst: 1}.spout)
			topology.AddStateful(b, "seen", in.Global(), func(s *bolt.State[int, int]) slowSightings { return slowSightings{sightings{s}} })
		})
		assert.EqualValues(t, 3, r.finish().Ledger.Complete)
		assert.Less(t, time.Since(began), 85*time.Second)
	})
}

type slowStore struct{ checkpoint.Store }

func (s slowStore) Put(ctx context.Context, epoch uint64, chunk []byte) (checkpoint.Ref, error) {
	time.Sleep(3 * time.Second)
	return s.Store.Put(ctx, epoch, chunk)
}

func TestCheckpointsCommitThoughOneWorkerSavesFarBehind(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		store := new(rig.Store)
		tune := func(cfg *engine.Config) { cfg.Store = []checkpoint.Store{store, slowStore{store}}[cfg.Self] }
		r := cluster{settings: []topology.Setting{topology.EpochLength(100 * ms)}, tune: tune}.start(t, func(b *topology.Builder) {
			counter(b, topology.AddSpout(b, "in", tape{count: 1 << 20, partitions: 1, pause: 50 * ms, burst: 1}.spout), 1, 1)
		})
		defer r.Close()
		time.Sleep(2 * time.Minute)
		record, _ := r.Committed()
		assert.Greater(t, record.Epoch, uint64(300))
	})
}

// totals counts sightings, and notes those that are released at the end.
func totals(in tape, results *journal[result]) func(*topology.Builder) {
	return func(b *topology.Builder) {
		numbers := topology.AddSpout(b, "in", in.spout, topology.Guarantee(0))
		seen := topology.AddStateful(b, "seen", numbers.Global(), func(s *bolt.State[int, int]) sightings { return sightings{s} })
		topology.AddSink(b, "out", seen.Global(), bolt.Of(func(c *bolt.SinkCall, seen count) error {
			results.add(result{Value: seen.N, Level: c.Level()})
			return nil
		}), topology.Shadowed())
	}
}

func TestStateThatIsLostAfterItsLastEpochLowersTheNextRunsLevel(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var before, after journal[result]
		store := new(rig.Store)
		r := threeWorkers(store, []int{0, 1, 2}).start(t, totals(tape{count: tapeLength, partitions: 1, pause: 2 * ms, burst: 5}, &before))
		defer r.Close()
		r.until("roots have committed", func() bool { _, books := r.Committed(); return books.Ledger.Emitted > 0 })
		r.Hold(true)
		emitted := r.Snapshot().Ledger.Emitted
		r.until("more have come", func() bool { return r.Snapshot().Ledger.Emitted > emitted+50 })
		r.HandOver()
		r.until("the sink has ended", func() bool {
			return slices.ContainsFunc(r.Workers()[2].Saves(), func(s checkpoint.Save) bool { return s.Last })
		})
		require.NoError(t, r.Kill(1))
		r.Hold(false)
		r.finish()

		storing(store, r.Latest().Ended(true)).start(t, totals(tape{count: tapeLength, partitions: 1, burst: 500}, &after)).finish()
		all := after.all()
		require.Less(t, len(all), tapeLength)
		assert.InDelta(t, float64(len(all))/tapeLength, all[0].Level, 1e-9)
	})
}

func TestAnInputThatHasEndedIsReadOnOnlyByANewSubmission(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		store := new(rig.Store)
		released := func(r checkpoint.Record, numbers int) (int, checkpoint.Record) {
			var results journal[result]
			run := storing(store, r).start(t, totals(tape{count: numbers, partitions: 1, burst: 1}, &results))
			run.finish()
			r, _ = run.Committed()
			return len(results.all()), r
		}
		_, ended := released(checkpoint.Record{}, 3)
		const repeated = 3 // after a crash, the last epoch may not have been written
		for name, c := range map[string]struct {
			from checkpoint.Record
			want int
		}{
			"after a rebalance":      {ended.Ended(true), 0},
			"after a crash":          {ended.Ended(false).Without(nil), repeated},
			"a new version":          {ended.Ended(true).Without(nil), 5},
			"with positions dropped": {ended.Ended(false).Without([]string{"in"}), repeated + 5},
		} {
			got, _ := released(c.from, 5)
			assert.Equal(t, c.want, got, name)
		}
	})
}
