package advisor_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/spec"
)

func actions(changes []decided) (all []advisor.Action) {
	for _, d := range changes {
		all = append(all, d.Action)
	}
	return all
}

// settled returns a plant that has found its size for a rate.
func settled(t require.TestingT, from source, seed uint64, rate float64) *plant {
	p := newPlant(t, from, seed)
	p.run(90, rate)
	return p
}

func TestAStepTakesTwoChangesAndFifteenSeconds(t *testing.T) {
	for _, from := range sources {
		for seed := range uint64(5) {
			p := settled(t, from, seed, 60)
			for _, rate := range []float64{240, 60} {
				changes := p.run(70, rate)
				require.NotEmpty(t, changes, p.story())
				require.LessOrEqual(t, len(changes), 2, p.story())
				require.LessOrEqual(t, changes[len(changes)-1].at, 15, p.story())
				require.InDelta(t, 1.25, float64(p.total())/(rate*0.075), 0.25, p.story())
				require.Less(t, p.backlog, rate/2, p.story())
			}
		}
	}
}

func TestNoiseChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rate, from := rapid.Float64Range(30, 150).Draw(t, "rate"), rapid.SampledFrom(sources).Draw(t, "source")
		p := newPlant(t, from, rapid.Uint64().Draw(t, "seed"))
		noisy := func(int) float64 { return rate * (0.85 + 0.3*p.random.Float64()) }
		p.follow(70, noisy)
		require.LessOrEqual(t, len(p.follow(100, noisy)), 1, "a size that was a near thing may be corrected, but not back again: %s", p.story())
	})
}

func TestTheSizeStaysWithinItsBoundsAndItsRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		between := func(name string, least, most int) spec.Range {
			first := rapid.IntRange(least, most).Draw(t, "least "+name)
			return spec.Range{Min: first, Max: rapid.IntRange(first, 3*most).Draw(t, "most "+name)}
		}
		p := newPlant(t, rapid.SampledFrom(sources).Draw(t, "source"), 1)
		p.room = rapid.SliceOfN(rapid.IntRange(4, 10), 2, 4).Draw(t, "room")
		p.spec.Bounds.Slots, p.spec.Bounds.Tasks["score"] = between("slots", 1, 4), between("tasks", 1, 6)
		p.hotKey, p.spec.Components[1].Calls.Waits = rapid.Float64Range(0, 1).Draw(t, "hot key"), rapid.IntRange(0, 2).Draw(t, "waits")
		for _, rate := range rapid.SliceOfN(rapid.Float64Range(0, 400), 1, 4).Draw(t, "rates") {
			for _, d := range p.run(12, rate) {
				size, room := d.Size, slices.DeleteFunc(slices.Clone(p.room), func(free int) bool { return free < d.Size.Slots })
				require.Equal(t, p.spec.Bounds.Slots.Clamp(size.Total()), size.Total(), p.story())
				require.Equal(t, p.spec.Bounds.Tasks["score"].Clamp(size.Parallelism[1]), size.Parallelism[1], p.story())
				require.Equal(t, 1, size.Parallelism[0], "the spout's tasks")
				require.GreaterOrEqual(t, size.Parallelism[2], 2, "a bolt that was not named keeps several tasks")
				require.GreaterOrEqual(t, len(room), size.Workers, p.story())
			}
		}
	})
}

func TestMoreLoadNeverGetsFewerSlots(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		deadline, room := time.Duration(rapid.IntRange(0, 1000).Draw(t, "ms"))*time.Millisecond, rapid.IntRange(1, 12).Draw(t, "room")
		slotsFor := func(rate float64) int {
			p := newPlant(t, live, 1)
			p.spec.Components[0].Source.Deadline, p.room = deadline, []int{room, room, room}
			for range 4 {
				if p.second(rate).Size != nil {
					break
				}
			}
			return p.total()
		}
		rate := rapid.Float64Range(30, 200).Draw(t, "rate")
		require.LessOrEqual(t, slotsFor(rate), slotsFor(rate*rapid.Float64Range(1, 2).Draw(t, "factor")))
	})
}

func TestARampIsFollowedClosely(t *testing.T) {
	p, least := settled(t, live, 1, 60), 0.0
	p.slotSeconds = 0
	p.follow(180, func(second int) float64 {
		rate := 240 - 2*math.Abs(float64(second-90))
		least += math.Ceil(rate * 0.075)
		return rate
	})
	assert.Less(t, float64(p.slotSeconds), 1.35*least, p.story())
	assert.Contains(t, p.story(), "goes on rising")
}

func TestATighterDeadlineGetsMoreSlots(t *testing.T) {
	loose, tight := newPlant(t, live, 1), newPlant(t, live, 1)
	tight.spec.Components[0].Source.Deadline = 120 * time.Millisecond
	loose.run(60, 100)
	tight.run(60, 100)
	assert.Greater(t, tight.total(), loose.total(), tight.story())
}

func TestABacklogIsWorkedOffAtTheBoundsAndTheSlotsGivenBack(t *testing.T) {
	for _, from := range []source{lagged, silent} {
		p := settled(t, from, 1, 60)
		p.backlog = 50_000
		p.run(25, 60)
		assert.Equal(t, 128, p.total(), p.story())
		assert.Contains(t, p.situation.Memory.Limit, "its slots are bounded at 128")
		p.run(60, 60)
		assert.Zero(t, p.backlog, p.story())
		assert.Equal(t, 6, p.total(), p.story())
		assert.Empty(t, p.situation.Memory.Limit)
	}
}

func TestWhatWouldNotHelpIsNotScaled(t *testing.T) {
	for want, limit := range map[string]func(*plant){
		`the key "the" alone is too much for one task of count`: func(p *plant) { p.count, p.hotKey = 0.012, 0.95 },
		"score is too slow, and its grouping does not spread": func(p *plant) {
			p.spec.Components[1].Inputs[0].Grouping, p.spec.Bounds.Tasks = spec.Global, nil
		},
		"score is too slow, and what its tasks gather may depend on their number": func(p *plant) {
			p.spec.Components[1].Calls.Gathers, p.spec.Bounds.Tasks = true, nil
		},
		"score is too slow, and its tasks are bounded at 3": func(p *plant) { p.spec.Bounds.Tasks["score"] = spec.Range{Min: 1, Max: 3} },
		"its slots are bounded at 6":                        func(p *plant) { p.spec.Bounds.Slots.Max = 6 },
		"the supervisors have too few slots free":           func(p *plant) { p.room = []int{3, 3} },
		"its bolts are mostly idle":                         func(p *plant) { p.readLimit = 20 },
	} {
		p := settled(t, lagged, 1, 60)
		limit(p)
		p.run(10, 240)
		assert.Empty(t, p.run(200, 240), p.story())
		assert.LessOrEqual(t, p.total(), 12, p.story())
		assert.Contains(t, p.situation.Memory.Limit, want, p.story())
		assert.Contains(t, p.story(), want)
	}
}

func TestABoltWithOneTaskKeepsItUnlessItIsNamed(t *testing.T) {
	p := newPlant(t, live, 1)
	p.spec.Bounds.Tasks = nil
	assert.Empty(t, p.run(60, 60))
	assert.Contains(t, p.story(), "score is too slow, and it has one task")
	assert.Contains(t, p.story(), "'gale autoscale job score=MIN-MAX'")
}

func TestGrowthAgainstASlowBackEndIsTakenBackAndTriedLessAndLess(t *testing.T) {
	for _, from := range sources {
		p := newPlant(t, from, 1)
		p.spec.Components[1].Calls.Waits, p.spec.Components[1].Parallelism, p.backEnd = 4, 2, 100
		require.Empty(t, p.run(30, 60), p.story())
		changes := p.run(600, 240)
		require.Len(t, changes, 8, p.story())
		for i, pause := range []int{60, 120, 240} {
			assert.Equal(t, advisor.Revert, changes[2*i+1].Action)
			assert.Equal(t, pause, changes[2*i+2].at-changes[2*i+1].at, p.story())
		}
		assert.Contains(t, changes[1].Reason, "so they wait for a back end")
		assert.Equal(t, 2, p.tasks("score"))

		p.backEnd, p.score, p.backlog = math.Inf(1), p.score/2, 0
		assert.NotEmpty(t, p.run(30, 400), "once the back end is quicker, the ceiling is lifted: %s", p.story())
	}
}

func TestGrowthThatHelpsInPartIsTakenBackInPart(t *testing.T) {
	p := settled(t, lagged, 1, 60)
	p.readLimit = 150
	assert.Equal(t, []advisor.Action{advisor.CatchUp, advisor.Revert}, actions(p.run(60, 400)), p.story())
	assert.InDelta(t, 13, p.total(), 2, p.story())
	p.run(240, 400)
	assert.InDelta(t, 13, p.total(), 2, p.story())
}

func TestBurstsGetAMarginThatStays(t *testing.T) {
	p := settled(t, live, 1, 100)
	p.missing, p.calmAt = 0.2, 0.62
	assert.Equal(t, []advisor.Action{advisor.Grow}, actions(p.run(600, 100)), p.story())
	assert.Contains(t, p.story(), "of its roots miss their deadline or guarantee")
}

func TestMissesThatSlotsDoNotMendGetNone(t *testing.T) {
	p := settled(t, live, 1, 100)
	before := p.total()
	p.missing = 0.2
	assert.Equal(t, []advisor.Action{advisor.Grow, advisor.Revert}, actions(p.run(600, 100)), p.story())
	assert.Equal(t, before, p.total())
}

func TestALoadThatKeepsComingBackKeepsItsSlots(t *testing.T) {
	p := settled(t, live, 1, 60)
	changes := p.follow(600, func(second int) float64 {
		if second%20 < 6 {
			return 240
		}
		return 60
	})
	assert.Equal(t, []advisor.Action{advisor.Grow, advisor.Shrink, advisor.Grow}, actions(changes), p.story())
}

func TestWorkersAreAddedOnlyForSlotsAndGivenBack(t *testing.T) {
	p := newPlant(t, live, 1)
	p.room = []int{8, 8, 8, 8}
	p.run(30, 60)
	assert.Equal(t, 2, p.spec.Workers)
	p.run(30, 240)
	assert.Equal(t, 3, p.spec.Workers, p.story())
	p.run(30, 60)
	assert.Equal(t, 2, p.spec.Workers, p.story())
}

func TestSlotsThatOthersHaveAreAskedFor(t *testing.T) {
	p := settled(t, live, 1, 60)
	p.room, p.situation.Slots = []int{3, 3}, []int{32, 32}
	p.run(10, 240)
	assert.InDelta(t, 23, p.situation.Asks.Total(), 3, p.story())
	p.run(30, 60)
	assert.Zero(t, p.situation.Asks)
}

func TestGrowthThatMetAHiccupIsTriedAgainAfterAMinute(t *testing.T) {
	p := settled(t, live, 1, 60)
	p.backEnd, _ = p.capacity()
	require.Equal(t, []advisor.Action{advisor.Grow, advisor.Revert}, actions(p.run(10, 240)), p.story())
	p.backEnd = math.Inf(1)
	assert.Equal(t, []advisor.Action{advisor.Grow}, actions(p.run(65, 240)), p.story())
	assert.InDelta(t, 22, p.total(), 2, p.story())
	assert.Zero(t, p.situation.Memory.Reverts)
}

func TestACeilingForMissesDoesNotStopGrowthForLoad(t *testing.T) {
	p := settled(t, live, 1, 100)
	p.missing = 0.2
	p.run(200, 100)
	require.NotNil(t, p.situation.Memory.Ceiling)
	p.run(20, 400)
	assert.GreaterOrEqual(t, p.total(), 30, p.story())
}

func TestATopologyThatAlwaysMissesGivesBackIdleSlots(t *testing.T) {
	p := settled(t, live, 1, 1000)
	p.missing = 0.2
	p.run(100, 1000)
	require.Greater(t, p.total(), 80, p.story())
	p.run(200, 50)
	assert.InDelta(t, 12, p.total(), 3, p.story())
	assert.Empty(t, p.run(600, 50), p.story())
}

func TestSlotsThatAHotKeyLeavesIdleAreGivenBack(t *testing.T) {
	for _, from := range sources {
		p := settled(t, from, 1, 600)
		p.count, p.hotKey = 0.012, 0.95
		before, _ := p.capacity()
		assert.Equal(t, []advisor.Action{advisor.Shrink}, actions(p.run(300, 600)), p.story())
		after, _ := p.capacity()
		assert.InDelta(t, 18, p.total(), 2, p.story())
		assert.Equal(t, before, after, "it finishes as much")
		assert.Contains(t, p.situation.Memory.Limit, `the key "the" alone`)
	}
}

func TestACatchUpGivesNothingBackWhileASizeIsKept(t *testing.T) {
	p := settled(t, lagged, 1, 60)
	p.situation.Memory, p.situation.Age, p.backlog = advisor.Memory{Keep: 5 * time.Minute}, 0, 2000
	assert.Equal(t, []advisor.Action{advisor.CatchUp}, actions(p.run(295, 60)), p.story())
	p.run(30, 60)
	assert.Equal(t, 6, p.total(), p.story())
}
