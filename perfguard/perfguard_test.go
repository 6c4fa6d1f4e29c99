package perfguard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/perfguard"
)

func TestAchievingWhatIsRequiredIsEnough(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		guarantee := float64(rapid.IntRange(0, 1000).Draw(t, "guarantee")) / 1000
		p := perfguard.PTuple{Guarantee: guarantee, Level: rapid.Float64Range(guarantee, 1).Draw(t, "level")}
		require.LessOrEqual(t, p.Required(), 1.0)
		confirm, confirmed := perfguard.Judge(p, perfguard.InnerPTuple{Achieved: p.Required()})
		require.True(t, confirmed)
		require.GreaterOrEqual(t, confirm.Next.Level, guarantee)
	})
}

func TestRootsAtTheGuaranteeMeetIt(t *testing.T) {
	var each, some perfguard.Tally
	for i := range 20_000_000 {
		each.Add(0.95, 1)
		some.Add(float64(min(i%20, 1)), 1)
	}
	assert.True(t, perfguard.Meets(each.Level(), 0.95), "%v", each.Level())
	assert.True(t, perfguard.Meets(some.Level(), 0.95))
	some.Add(0, 1)
	assert.False(t, perfguard.Meets(some.Level(), 0.95))
}

func TestTheStoreAgreesWithANaiveSum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		store := perfguard.Store[uint64]{Sources: make([]perfguard.Source, 1)}
		var counts, sums []float64
		for epoch := range rapid.Uint64Range(1, 12).Draw(t, "epochs") {
			epoch++
			earlier := rapid.Uint64Range(1, epoch)
			tally := perfguard.Tally{}
			counts, sums = append(counts, 0), append(sums, 0)
			for _, level := range rapid.SliceOfN(rapid.SampledFrom([]float64{0, 0.9, 1}), 1, 4).Draw(t, "levels") {
				tally.Add(level, 1)
				counts[epoch-1]++
				sums[epoch-1] += level
			}
			damage := perfguard.Damage{From: earlier.Draw(t, "damaged"), Loss: rapid.SampledFrom([]float64{0, 0.1, 1}).Draw(t, "loss"), Lasting: rapid.Bool().Draw(t, "lasting")}
			from := earlier.Draw(t, "from")
			store.Hold(epoch, perfguard.Result[uint64]{Value: epoch, From: from, Level: 0.5})
			store.Sources[0].Settle(epoch, perfguard.Report{Roots: tally}, damage, 0)

			var count, sum float64
			for e := uint64(1); e <= epoch; e++ {
				left := sums[e-1]
				if e >= damage.From {
					left *= 1 - damage.Loss
				}
				if damage.Lasting {
					sums[e-1] = left
				}
				if e >= from {
					count, sum = count+counts[e-1], sum+left
				}
			}
			results := store.Take(epoch)
			require.Len(t, results, 1)
			r := results[0]
			require.Equal(t, epoch, r.Value)
			require.InDelta(t, 0.5*sum/count, r.Level, 1e-9)
			require.Zero(t, store.Len())
		}
	})
}

func TestEpochsThatTheStoreNoLongerTellsApartAreNeverOverstated(t *testing.T) {
	const epochs, bad = 20_000, 3000
	store := perfguard.Store[int]{Sources: make([]perfguard.Source, 1)}
	for _, from := range []uint64{1, 1001, epochs - 100} {
		store.Hold(epochs, perfguard.Result[int]{From: from, Level: 1})
	}
	for epoch := uint64(1); epoch <= epochs; epoch++ {
		tally := perfguard.Tally{Roots: 1}
		if epoch > 1000 && epoch <= 1000+bad {
			tally.Shortfall = 1
		}
		store.Sources[0].Settle(epoch, perfguard.Report{Roots: tally}, perfguard.Damage{}, 0)
	}
	results := store.Take(epochs)
	all, fromOld, recent := results[0].Level, results[1].Level, results[2].Level
	assert.InDelta(t, 1-float64(bad)/epochs, all, 1e-12)
	assert.LessOrEqual(t, fromOld, 1-float64(bad)/(epochs-1000))
	assert.Greater(t, fromOld, 0.5)
	assert.Equal(t, 1.0, recent)
}
