package core

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/nimbus/internal/planner"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// uniform returns a simulation with supervisors s0, s1 and so on, of one class and so many slots. Nothing
// flows, so nothing moves but to share.
func uniform(t require.TestingT, slots ...int) *simulation {
	f := newSimulation(t)
	f.offered = 0
	for i, n := range slots {
		h := heartbeatOf(fmt.Sprint("s", i), n)
		h.Class, h.Memory = "cpu", 8<<30
		f.alive[h.Host.Name] = h
	}
	f.run(control.Period)
	return f
}

func asking(id string, workers, slots int) control.Submission {
	sub := pipeline(id, workers)
	sub.Slots = slots
	return sub
}

// fixed returns a submission that has all that it asks for, or nothing.
func fixed(id string, workers, slots int) control.Submission {
	sub := asking(id, workers, slots)
	sub.Steering.Moves = control.MovesNever
	return sub
}

func (f *simulation) start(sub control.Submission) {
	f.submit(sub)
	f.run(2 * time.Second)
}

func (f *simulation) kill(name string) {
	require.NoError(f.t, f.request(Decide(f.state, control.Change{Target: f.state.Named(name).ID, Action: control.ActKill}, f.now)))
}

// idle lets the longest rest pass, and leaves time for some moves.
func (f *simulation) idle() {
	f.now = f.now.Add(planner.MaxCooldown)
	f.run(3 * time.Second)
}

// widths lists the topologies that run.
func (f *simulation) widths() (widths []string) {
	for _, t := range f.state.OldestFirst() {
		if f.state.Steady(t) {
			widths = append(widths, fmt.Sprintf("%s %dx%d", t.Spec.Name, len(t.Workers), t.Slots))
		}
	}
	return widths
}

func TestATopologySharesItsSlotsAndGetsThemBack(t *testing.T) {
	f := uniform(t, 6, 6)
	f.start(asking("job", 2, 6))
	f.start(asking("second", 2, 6))
	assert.Equal(t, []string{"job 2x3", "second 2x3"}, f.widths())
	assert.Equal(t, control.Width{Workers: 2, Slots: 6}, f.status().Asked)
	f.start(asking("third", 2, 6))
	assert.Equal(t, []string{"job 2x2", "second 2x2", "third 2x2"}, f.widths())

	f.kill("third")
	f.run(5 * time.Second)
	assert.Equal(t, []string{"job 2x2", "second 2x2"}, f.widths(), "they rest first")
	f.run(10 * time.Second)
	assert.Equal(t, []string{"job 2x3", "second 2x3"}, f.widths())
	f.kill("second")
	f.idle()
	assert.Equal(t, []string{"job 2x6"}, f.widths())
	assert.Zero(t, f.job().Share)
	assert.Equal(t, 4, f.status().Moves)
}

func TestSlotsComeFromAllWhoHaveMore(t *testing.T) {
	f := uniform(t, slices.Repeat([]int{1}, 12)...)
	for _, name := range []string{"job", "second", "third"} {
		f.start(asking(name, 6, 1))
	}
	assert.Equal(t, []string{"job 4x1", "second 4x1", "third 4x1"}, f.widths())
	assert.Len(t, f.moves, 2)
}

func TestRoomIsMadeWhereItIsNeeded(t *testing.T) {
	f := uniform(t, 4, 4, 4)
	h := f.alive["s1"]
	h.Host.Boot, h.Tags = 1, []string{"cuda"}
	f.alive["s1"] = h
	f.run(control.Period)
	f.start(asking("job", 3, 4))
	tagged := fixed("fixed", 1, 4)
	tagged.Spec.Components[2].Needs.Tags = []string{"cuda"}
	f.start(tagged)
	assert.Equal(t, []string{"job 2x4", "fixed 1x4"}, f.widths())
}

func TestADonorStaysOutOfTheRoomThatItMade(t *testing.T) {
	f := uniform(t, 4, 6, 4)
	f.start(asking("job", 3, 4))
	f.start(fixed("second", 2, 3))
	assert.Equal(t, []string{"job 3x2", "second 2x3"}, f.widths())
}

func TestADonorStaysOutOfTheMemoryThatANewTopologyNeeds(t *testing.T) {
	needingMemory := func(sub control.Submission) control.Submission {
		for i := 1; i < len(sub.Spec.Components); i++ {
			sub.Spec.Components[i].Needs.Memory = 2 << 30
		}
		return sub
	}
	f := uniform(t, 6, 2, 6)
	f.start(fixed("first", 1, 1))
	f.start(needingMemory(asking("job", 2, 3)))
	f.start(needingMemory(fixed("second", 1, 4)))
	assert.Equal(t, []string{"first 1x1", "job 2x2", "second 1x4"}, f.widths())

	f = uniform(t, 1, 3, 1, 5)
	f.start(needingMemory(asking("job", 2, 3)))
	f.start(needingMemory(asking("second", 2, 3)))
	f.idle()
	f.moves = nil
	f.idle()
	f.idle()
	assert.Len(t, f.widths(), 2)
	assert.Empty(t, f.moves)
}

// withFailedClass returns a simulation whose job has a worker on cpu and one on gpu, where model has failed.
func withFailedClass(t *testing.T) *simulation {
	f := newSimulation(t, "cpu", "gpu")
	f.fatal = scheduler.Combination{Component: "model", Class: "gpu"}
	f.submit(pipeline("job", 2))
	f.run(2 * time.Minute)
	require.Contains(t, f.state.Profile("job").Failures(&f.job().Spec), f.fatal)
	require.Equal(t, 1, f.job().Restarts)
	return f
}

func TestADonorIsNotShrunkOntoAClassWhereItFailed(t *testing.T) {
	f := withFailedClass(t)
	f.start(fixed("second", 1, 1))
	assert.Equal(t, []string{"job 1x1", "second 1x1"}, f.widths())
	assert.Equal(t, []string{"cpu", "cpu", "cpu"}, f.classes())
	assert.Equal(t, 1, f.job().Restarts)

	pinned := pipeline("second", 1)
	pinned.Spec.Components[1].Needs.Pins = []string{"cpu"}
	f = withFailedClass(t)
	_, err := Admit(f.state, pinned, f.now)
	assert.ErrorContains(t, err, "The topology job cannot use the slots of the class gpu, since model has failed there")
}

func TestATopologyDoesNotGrowOntoAClassWhereItFailed(t *testing.T) {
	f := withFailedClass(t)
	f.kill("job")
	f.run(time.Second)
	h := f.alive["gpu"]
	h.Host.Boot, h.Slots = h.Host.Boot+1, 2
	f.alive["gpu"] = h
	f.run(time.Second)
	f.start(fixed("second", 1, 2))
	f.start(asking("job_again", 1, 2))
	f.kill("second")
	f.run(time.Minute)
	assert.Equal(t, []string{"job 1x1"}, f.widths())
	assert.Zero(t, f.job().Restarts)
}

func TestAGrowthThatCannotStartGoesBack(t *testing.T) {
	for short, c := range map[string]struct {
		supervisors []int
		asked       control.Width
	}{
		"job 1x2": {[]int{2, 2}, control.Width{Workers: 2, Slots: 2}},
		"job 1x1": {[]int{2, 1}, control.Width{Workers: 1, Slots: 2}},
	} {
		f := uniform(t, c.supervisors...)
		f.start(fixed("second", 1, 2))
		f.badHost = "s0"
		f.start(asking("job", c.asked.Workers, c.asked.Slots))
		require.Equal(t, []string{"second 1x2", short}, f.widths())

		f.kill("second")
		f.run(2 * time.Minute)
		assert.Equal(t, []string{short}, f.widths())
		assert.Equal(t, c.asked, f.status().Asked)
		assert.Equal(t, 2, f.job().Restarts, "it tries after 10 seconds, and again when it has avoided s0 for a minute")

		f.badHost = ""
		f.idle()
		assert.Equal(t, c.asked, f.job().Width())
	}
}

func TestWhatCannotShareSaysWhy(t *testing.T) {
	for why, edit := range map[string]func(*control.Submission){
		"the bolt store may hold memory":      func(s *control.Submission) { s.Spec.Components[3].Needs.Movable = false },
		"it was submitted with --moves never": func(s *control.Submission) { s.Steering.Moves = control.MovesNever },
		"model is pinned":                     func(s *control.Submission) { s.Spec.Components[2].Needs.Pins = []string{"s0"} },
	} {
		rigid := asking("rigid", 2, 2)
		edit(&rigid)
		f := uniform(t, 2, 2)
		f.start(rigid)
		_, err := Admit(f.state, asking("job", 1, 1), f.now)
		assert.ErrorContains(t, err, "The topology rigid keeps its 4 slots, since "+why)

		f = uniform(t, 2, 2)
		f.start(asking("job", 2, 2))
		_, err = Admit(f.state, rigid, f.now)
		assert.ErrorContains(t, err, "more than its share, and it cannot run on fewer, since "+why)
	}
	_, err := Admit(uniform(t, 2, 2).state, asking("job", 2, 3), time.Time{})
	assert.ErrorContains(t, err, "too few slots", "the whole cluster is too small")
}

func TestANewTopologyWaitsForADrainThatIsNeverCutShort(t *testing.T) {
	f := uniform(t, 2)
	f.start(asking("job", 1, 2))
	f.stuck = true
	f.submit(asking("second", 1, 1))
	f.run(2 * control.DrainTimeout)
	assert.Equal(t, "it waits for job to give up slots", f.state.Named("second").Waiting)
	f.stuck = false
	f.run(2 * time.Second)
	assert.Equal(t, []string{"job 1x1", "second 1x1"}, f.widths())
	assert.False(t, f.job().GapCut)
}

func TestOnlyADeathDuringAMoveBoundsItsDrain(t *testing.T) {
	f := uniform(t, 2, 2)
	crash := func() {
		f.badHost = "s1"
		f.run(control.Period)
		f.badHost = ""
	}
	f.start(asking("job", 2, 2))
	crash()
	f.run(10 * time.Second)
	require.Equal(t, 1, f.job().Restarts)

	f.stuck = true
	f.submit(asking("second", 1, 1))
	f.run(time.Second)
	f.failOver()
	f.run(2 * control.DrainTimeout)
	require.Equal(t, control.Draining, f.job().Stage.Public())

	crash()
	f.run(control.DrainTimeout + time.Second)
	assert.True(t, f.job().GapCut)
}

func TestALostWorkerGetsSlotsFromARicherTopology(t *testing.T) {
	f := uniform(t, 1, 1, 4)
	f.start(asking("rich", 1, 4))
	f.start(asking("job", 2, 1))
	delete(f.alive, "s0")
	f.run(5 * time.Second)
	assert.Equal(t, []string{"rich 1x3", "job 2x1"}, f.widths())
}

func TestWithoutRoomForALostWorkerOnlyARewindShrinks(t *testing.T) {
	afterLoss := func(recovery spec.Recovery) *simulation {
		f, sub := uniform(t, 6, 6), asking("job", 2, 6)
		sub.Spec.Recovery = recovery
		f.start(sub)
		delete(f.alive, "s1")
		f.run(time.Minute)
		return f
	}
	assert.Equal(t, []string{"job 2x3"}, afterLoss(spec.Rewind).widths())

	f := afterLoss(spec.Continue)
	assert.Contains(t, f.job().Waiting, "worker 1 has lost its supervisor")
	require.NoError(t, f.change(control.Change{Action: control.ActRebalance, Resize: control.Resize{Workers: 1}}))
	f.run(2 * time.Second)
	assert.Equal(t, []string{"job 1x6"}, f.widths())
}

func TestWhatWasAskedForOutlivesAReplacementAndFollowsARebalance(t *testing.T) {
	f := uniform(t, 2, 2)
	f.start(asking("job", 2, 2))
	f.start(asking("second", 2, 1))
	next := asking("job_2", 2, 2)
	next.Replace = true
	f.start(next)
	assert.Equal(t, []string{"second 2x1", "job 2x1"}, f.widths())
	assert.Equal(t, 2, f.job().Rollback.Slots)

	require.NoError(t, f.change(control.Change{Action: control.ActRebalance, Resize: control.Resize{Workers: 1}}))
	f.kill("second")
	f.run(time.Second)
	f.idle()
	assert.Equal(t, []string{"job 1x2"}, f.widths())
}

func TestAShortTopologyRefusesAPlacementThatWouldKeepItShort(t *testing.T) {
	f := uniform(t, 6, 6)
	f.start(asking("job", 2, 6))
	f.start(asking("second", 2, 6))
	rebalance := func(policy scheduler.Policy) error {
		return f.change(control.Change{Action: control.ActRebalance, Resize: control.Resize{Policy: policy}})
	}
	for _, policy := range []scheduler.Policy{scheduler.RoundRobin, scheduler.Worst} {
		assert.ErrorContains(t, rebalance(policy), "job has 6 of the 12 slots that it asked for, and would never get the rest with --placement "+string(policy))
	}
	require.NoError(t, rebalance(scheduler.Fastest))

	f.kill("second")
	f.idle()
	assert.Equal(t, []string{"job 2x6"}, f.widths())
	assert.NoError(t, rebalance(scheduler.RoundRobin))
}

func TestSharingIsFairAndComesToRest(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		supervisors, slots := rapid.IntRange(1, 4).Draw(t, "supervisors"), rapid.IntRange(1, 4).Draw(t, "slots")
		f := uniform(t, slices.Repeat([]int{slots}, supervisors)...)
		for i := range rapid.IntRange(2, 6).Draw(t, "events") {
			switch other := fmt.Sprint("job", rapid.IntRange(0, i).Draw(t, "other")); rapid.IntRange(0, 5).Draw(t, "event") {
			case 5:
				f.failOver()
			case 4:
				if f.state.Named(other).Live() {
					f.kill(other)
				}
			default:
				sub := asking(fmt.Sprint("job", i), supervisors-rapid.IntRange(0, supervisors-1).Draw(t, "fewer workers"), slots-rapid.IntRange(0, slots-1).Draw(t, "fewer slots"))
				if rapid.IntRange(0, 4).Draw(t, "kind") == 4 {
					sub.Steering.Moves = control.MovesNever
				}
				_ = f.request(Admit(f.state, sub, f.now)) // which may be refused
			}
			f.run(time.Duration(rapid.IntRange(0, 6).Draw(t, "ticks")) * control.Period)
		}
		for rounds, calm := 0, 0; calm < 2; rounds++ {
			require.Less(t, rounds, 12, "it flaps: %v", f.moves)
			before := len(f.moves)
			if f.idle(); len(f.moves) == before {
				calm++
			}
		}
		f.checkShares(supervisors == 1 || slots == 1)
	})
}

// checkShares sees that all that was admitted runs, that nothing was cut short, and that a topology which
// is short could use no free slots. If slots can go one by one, no other has two more than it.
func (f *simulation) checkShares(oneByOne bool) {
	free := f.state.FreeSlots()
	for _, t := range f.state.OldestFirst() {
		if !t.Live() {
			continue
		}
		has, asked := t.Width(), t.AskedWidth()
		require.True(f.t, f.state.Steady(t) && !t.GapCut && t.Restarts == 0, "%s is %s: %s", t.ID, t.Stage.Public(), t.Waiting)
		require.True(f.t, has.Workers <= asked.Workers && has.Slots <= asked.Slots)
		require.True(f.t, planner.WhyFixedWidth(t) == "" || has == asked && t.Generation == 1)
		for i := range asked.Total() {
			wider := control.Width{Workers: 1 + i/asked.Slots, Slots: 1 + i%asked.Slots}
			roomy := 0
			for host, n := range free {
				require.GreaterOrEqual(f.t, n, 0)
				if n+t.HeldSlots()[host] >= wider.Slots {
					roomy++
				}
			}
			require.False(f.t, wider.Total() > has.Total() && roomy >= wider.Workers, "%s could have %v in %v", t.ID, wider, f.widths())
		}
		for _, other := range f.state.Topologies {
			if oneByOne && t.ShortOfSlots() && other.Live() && planner.WhyFixedWidth(other) == "" {
				require.LessOrEqual(f.t, other.Width().Total(), has.Total()+1, "%s is starved in %v", t.ID, f.widths())
			}
		}
	}
}
