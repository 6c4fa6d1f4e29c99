package engine_test

import (
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// addLookups adds a live spout of zeros, which ends at a time.
func addLookups(b *topology.Builder, end time.Time) topology.Stream[int] {
	return topology.AddSpout(b, "lookups", spout.Of(func(c *spout.Call[int]) error {
		if time.Now().After(end) {
			return io.EOF
		}
		time.Sleep(70 * ms)
		c.Emit(0)
		return nil
	}), topology.Live(), topology.Deadline(time.Second))
}

func TestStateFedBesideLiveLookupsIsExactWhicheverWorkerDies(t *testing.T) {
	for victim := range 2 {
		runOnFakeClock(t, fmt.Sprint("worker ", victim), func(t *testing.T) {
			var results journal[result]
			r := storing(new(rig.Store), checkpoint.Record{}).start(t, func(b *topology.Builder) {
				updates := topology.AddSpout(b, "updates", playlist{records: ones(50, nil)}.spout)
				addResults(b, addSum(b, topology.Merge(updates.Global(), addLookups(b, time.Now().Add(4*time.Second)).Global())), &results)
			})
			time.Sleep(2500 * ms)
			lookups := r.component("lookups").Roots.Ledger.Complete
			require.NoError(t, r.Kill(victim))
			assert.GreaterOrEqual(t, r.component("lookups").Roots.Ledger.Complete, lookups, "their ledger does not rewind")
			s := r.finish()

			assert.Equal(t, []result{{Value: 50, Level: 1}}, results.all())
			updates, live := s.Components[0].Roots, s.Components[1].Roots
			assert.Equal(t, outcome.Ledger{Emitted: 50, Complete: 50}, updates.Ledger)
			assert.Equal(t, 1.0, updates.Tally.Bound())
			assert.True(t, live.Tally.Uncounted)
			assert.Equal(t, updates.Ledger.Plus(live.Ledger), s.Ledger)
		})
	}
}

// addRequests adds a live spout that emits each value at its time, if it runs then, and ends after 4 s.
func addRequests(b *topology.Builder, values map[time.Duration]int, opts ...topology.SpoutOption) topology.Stream[int] {
	const step = 100 * ms
	began := time.Now()
	return topology.AddSpout(b, "requests", spout.Of(func(c *spout.Call[int]) error {
		next := time.Since(began).Truncate(step) + step
		if next > 4*time.Second {
			return io.EOF
		}
		select {
		case <-time.After(time.Until(began.Add(next))):
			if v, ok := values[next]; ok {
				c.Emit(v)
			}
		case <-c.Context().Done():
		}
		return nil
	}), append(opts, topology.Live(), topology.Deadline(time.Second))...)
}

func TestRequestsLostInARewindCountByAllThatTheirSpoutIsSeenToDo(t *testing.T) {
	for name, c := range map[string]struct {
		requests map[time.Duration]int
		want     result
	}{
		"its first lookup comes afterwards": {map[time.Duration]int{3500 * ms: 0}, result{Value: 50, Level: 1}},
		"its first write was lost":          {map[time.Duration]int{500 * ms: 0, 2200 * ms: 100, 3500 * ms: 1000}, result{Value: 1050}},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			var results journal[result]
			r := storing(new(rig.Store), checkpoint.Record{}).start(t, func(b *topology.Builder) {
				updates := topology.AddSpout(b, "updates", playlist{records: ones(50, nil)}.spout)
				addResults(b, addSum(b, topology.Merge(updates.Global(), addRequests(b, c.requests, topology.Guarantee(0)).Global())), &results)
			})
			time.Sleep(2550 * ms)
			require.NoError(t, r.Kill(0))
			r.finish()
			assert.Equal(t, []result{c.want}, results.all())
		})
	}
}

func TestEachSpoutMustMeetItsOwnGuarantee(t *testing.T) {
	for guarantee, want := range map[float64][]result{0.5: {{Value: 1001, Level: 0.5}}, 0.6: nil} {
		runOnFakeClock(t, fmt.Sprint(guarantee), func(t *testing.T) {
			var results journal[result]
			cluster{}.start(t, func(b *topology.Builder) {
				few := topology.AddSpout(b, "few", spout.Values(1, 13), topology.Guarantee(guarantee))
				many := topology.AddSpout(b, "many", spout.Values(ones(1000, nil)...))
				addResults(b, addSum(b, addCheck(b, topology.Merge(few.Shuffle(), many.Shuffle())).Global()), &results)
			}).finish()
			assert.Equal(t, want, results.all())
		})
	}
}

func TestAWriteThatIsLostBeforeTheFirstCheckpointLowersTheLevel(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var results journal[result]
		r := storing(new(rig.Store), checkpoint.Record{}).start(t, func(b *topology.Builder) {
			updates := topology.AddSpout(b, "updates", playlist{records: ones(50, nil)}.spout)
			requests := addRequests(b, map[time.Duration]int{200 * ms: 100}, topology.Guarantee(0))
			addResults(b, addSum(b, topology.Merge(updates.Global(), requests.Global())), &results)
		})
		time.Sleep(550 * ms)
		require.NoError(t, r.Kill(0))
		r.finish()
		assert.Equal(t, []result{{Value: 50}}, results.all())
	})
}

func TestAFailedRequestCostsNothingThatCanBeReadAgain(t *testing.T) {
	requests := map[time.Duration]int{500 * ms: 0, 1500 * ms: 13, 1600 * ms: 0}
	run := func(t *testing.T, then func(*topology.Builder, topology.Stream[int]) topology.Stream[int]) []result {
		var results journal[result]
		storing(new(rig.Store), checkpoint.Record{}).start(t, func(b *topology.Builder) {
			updates := topology.AddSpout(b, "updates", playlist{records: ones(50, nil)}.spout)
			addResults(b, then(b, addCheck(b, topology.Merge(updates.Shuffle(), addRequests(b, requests).Shuffle()))), &results)
		}).finish()
		return results.all()
	}
	runOnFakeClock(t, "rows", func(t *testing.T) {
		rows := run(t, func(_ *topology.Builder, in topology.Stream[int]) topology.Stream[int] { return in })
		// The request that shares its epoch with the failed one is withheld.
		assert.ElementsMatch(t, append(slices.Repeat([]result{{Value: 1, Level: 1}}, 50), result{Level: 1}), rows)
	})
	runOnFakeClock(t, "a total", func(t *testing.T) {
		total := run(t, func(b *topology.Builder, in topology.Stream[int]) topology.Stream[int] { return addSum(b, in.Global()) })
		assert.Equal(t, []result{{Value: 50, Level: 1}}, total)
	})
}

func TestAnAggregateThatFailsBesideALiveSpoutHalts(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		halt, _ := storing(new(rig.Store), checkpoint.Record{}).start(t, func(b *topology.Builder) {
			updates := topology.AddSpout(b, "updates", playlist{records: ones(13, nil)}.spout)
			sums := addSum(b, topology.Merge(updates.Global(), addRequests(b, nil).Global()))
			addResults(b, addCheck(b, sums.Shuffle()), new(journal[result]))
		}).halt(t)
		assert.Contains(t, halt.Text, `an aggregate: failed at "check": unlucky`)
	})
}
