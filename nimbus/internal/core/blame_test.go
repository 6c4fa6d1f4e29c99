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
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// hosts returns the supervisors of a topology's workers, in the order of their names.
func (f *simulation) hosts(name string) []string {
	return slices.Sorted(slices.Values(f.state.Named(name).CurrentPlacement().Workers))
}

func recovering(sub control.Submission, recovery spec.Recovery) control.Submission {
	sub.Spec.Recovery = recovery
	return sub
}

func TestAWorkerLeavesASupervisorOnWhichItFails(t *testing.T) {
	for _, recovery := range []spec.Recovery{spec.Rewind, spec.Continue} {
		for _, late := range []bool{false, true} {
			f := uniform(t, 1, 1, 1)
			f.start(recovering(fixed("job", 2, 1), recovery))
			f.badHost, f.late = "s1", late
			f.run(2 * time.Second)
			assert.True(t, f.state.Steady(f.job()))
			assert.Equal(t, []string{"s0", "s2"}, f.hosts("job"))
			assert.Equal(t, 2, f.job().Restarts)

			f.failOver()
			avoided := f.status().Avoided
			require.Len(t, avoided, 1)
			assert.Equal(t, control.Avoidance{Supervisor: "s1", Topology: "job", Cause: "it cannot open here", Until: avoided[0].Until}, avoided[0])
			assert.Equal(t, avoided, f.view.Cluster(f.state, f.now).Avoided)
			f.run(time.Minute)
			assert.Empty(t, f.status().Avoided)
		}
	}
}

func TestAnAvoidedSupervisorIsTriedAgainEverLessOften(t *testing.T) {
	f := uniform(t, 2, 2)
	f.start(recovering(asking("job", 2, 1), spec.Rewind))
	f.badHost = "s1"
	f.run(50 * time.Second)
	require.Equal(t, []string{"s0", "s0"}, f.hosts("job"))
	require.Equal(t, 2, f.job().Restarts)
	f.run(5 * time.Minute)
	assert.Equal(t, 4, f.job().Restarts, "after one minute, and after two more")

	f.badHost = ""
	f.run(2 * time.Minute)
	assert.Equal(t, []string{"s0", "s1"}, f.hosts("job"))
}

func TestASupervisorThatRestartsIsAvoidedNoLonger(t *testing.T) {
	f := uniform(t, 1, 1)
	f.start(fixed("job", 1, 1))
	f.badHost = "s0"
	f.run(2 * time.Second)
	require.Len(t, f.status().Avoided, 1)
	f.join("s0", "cpu")
	assert.Empty(t, f.status().Avoided)
}

func TestATopologyShrinksRatherThanFailForEver(t *testing.T) {
	f := uniform(t, 2, 2)
	f.start(recovering(asking("job", 2, 2), spec.Rewind))
	f.badHost = "s1"
	f.run(5 * time.Second)
	assert.Equal(t, []string{"job 2x1"}, f.widths())
	assert.Equal(t, []string{"s0", "s0"}, f.hosts("job"))

	f.badHost = ""
	f.run(90 * time.Second)
	assert.Equal(t, []string{"job 2x2"}, f.widths())
}

func TestATopologyThatCrashesEverywhereCostsOthersNothing(t *testing.T) {
	f := uniform(t, 2, 2, 2)
	f.start(recovering(asking("job", 2, 1), spec.Rewind))
	f.badHost = "*"
	f.run(30 * time.Second)
	assert.Empty(t, f.status().Avoided)
	f.start(asking("second", 3, 1))
	assert.Equal(t, []string{"s0", "s1", "s2"}, f.hosts("second"))

	f.badHost = ""
	f.run(11 * time.Second)
	assert.Equal(t, []string{"job 2x1", "second 3x1"}, f.widths(), "an avoided supervisor is used if there is no other")
}

func TestAProgramThatFailsEverywhereKeepsItsWidthAndBlamesNoSupervisor(t *testing.T) {
	for _, late := range []bool{false, true} {
		f := uniform(t, 2, 2, 2)
		f.start(recovering(asking("job", 3, 2), spec.Rewind))
		f.badHost, f.late = "*", late
		for range 90 {
			f.run(time.Second)
			require.Equal(t, control.Width{Workers: 3, Slots: 2}, f.job().Width())
			require.Empty(t, f.status().Avoided)
		}

		f.badHost = "s1" // with no stable run between
		f.run(90 * time.Second)
		assert.True(t, f.state.Steady(f.job()))
		assert.NotContains(t, f.hosts("job"), "s1")
	}
}

func TestSupervisorsThatFailAtDifferentTimesAreBothBlamed(t *testing.T) {
	f := uniform(t, 1, 1, 1)
	f.start(recovering(fixed("job", 1, 1), spec.Rewind))
	for range 2 {
		f.badHost = f.hosts("job")[0]
		f.run(15 * time.Second)
	}
	assert.Len(t, f.status().Avoided, 2)
}

func TestAFirstSubmissionTriesOtherSupervisors(t *testing.T) {
	f := uniform(t, 1, 1, 1, 1, 1)
	f.badHost = "s0"
	f.start(fixed("job", 1, 1))
	assert.Equal(t, []string{"s1"}, f.hosts("job"))
	assert.Zero(t, f.job().Restarts, "no tuple has flowed, so nothing is amiss in its results")
	f.kill("job")
	f.run(time.Second)

	f.badHost = "*"
	f.start(fixed("job_broken", 1, 1))
	assert.Equal(t, control.Failed, f.job().Stage.Public())
	assert.EqualValues(t, maxTries, f.job().Generation)
	assert.EqualError(t, f.job().Failure, "it cannot open here")
}

func TestASubmitterThatWaitsIsNotFailedByOneBadSupervisor(t *testing.T) {
	f, sub := uniform(t, 1, 1, 1), recovering(fixed("job", 1, 1), spec.Rewind)
	sub.Wait, f.badHost = true, "s1"
	f.start(sub)
	delete(f.alive, "s0")
	f.run(5 * time.Second)
	assert.Equal(t, state.Running, f.job().Stage)
	assert.Equal(t, []string{"s2"}, f.hosts("job"))

	f.badHost = "s2"
	f.run(time.Second)
	assert.Equal(t, control.Failed, f.job().Stage.Public(), "a task that fails while it runs still ends it")
}

func TestATopologyEndsUpAwayFromABadSupervisor(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		workers := rapid.IntRange(1, 3).Draw(t, "workers")
		slots := rapid.SliceOfN(rapid.IntRange(1, 3), workers+1, 5).Draw(t, "slots")
		f := uniform(t, slots...)
		sub := recovering(asking("job", workers, 1), rapid.SampledFrom([]spec.Recovery{spec.Rewind, spec.Continue}).Draw(t, "recovery"))
		sub.Steering.Moves = rapid.SampledFrom([]control.Moves{control.MovesAuto, control.MovesNever}).Draw(t, "moves")
		f.start(sub)
		f.badHost, f.late = "*", rapid.Bool().Draw(t, "late") // an outage, which makes healthy supervisors look bad too
		f.run(time.Duration(rapid.IntRange(0, 24).Draw(t, "ticks")) * control.Period)
		f.failOver()
		f.badHost = fmt.Sprint("s", rapid.IntRange(0, len(slots)-1).Draw(t, "bad"))
		f.run(35 * time.Second)
		require.True(t, f.state.Steady(f.job()))
		for _, worker := range f.job().Placement {
			require.NotEqual(t, f.badHost, f.job().Workers[worker].Host.Name)
		}
	})
}

// restartAll stops all supervisors, and starts them again one by one.
func (f *simulation) restartAll(apart time.Duration) {
	stopped := f.alive
	f.alive = map[string]control.Heartbeat{}
	f.run(5 * time.Second)
	for i := range len(stopped) {
		h := stopped[fmt.Sprint("s", i)]
		h.Host.Boot = f.now.UnixNano()
		f.alive[h.Host.Name] = h
		f.run(apart)
	}
}

func TestSupervisorsThatStartTogetherAreWaitedFor(t *testing.T) {
	f := uniform(t, 4, 4, 4)
	f.start(fixed("job", 3, 1))
	f.restartAll(500 * time.Millisecond)
	assert.Equal(t, state.Running, f.job().Stage)
	assert.Equal(t, []string{"s0", "s1", "s2"}, f.hosts("job"))

	delete(f.alive, "s2")
	f.restartAll(500 * time.Millisecond)
	f.run(1500 * time.Millisecond)
	assert.Equal(t, state.Running, f.job().Stage, "one that does not come back is not waited for long")
}

func TestCrowdedWorkersAreSpreadIfTheyMayMove(t *testing.T) {
	f := uniform(t, 6, 6, 6)
	f.start(asking("job", 3, 1))
	f.start(fixed("second", 3, 1))
	f.restartAll(3 * time.Second)
	require.Equal(t, []string{"s0", "s0", "s0"}, f.hosts("job"))
	f.run(time.Minute)
	assert.Equal(t, []string{"s0", "s1", "s2"}, f.hosts("job"))
	assert.Equal(t, []string{"s0", "s0", "s0"}, f.hosts("second"))
	assert.Equal(t, []string{"to spread workers that shared a supervisor"}, f.moves)
}

func TestWorkersOfSeveralTopologiesAreSpread(t *testing.T) {
	f, names := uniform(t, 4, 4, 4), []string{"job", "second", "third"}
	for _, name := range names {
		f.start(asking(name, 1, 1))
	}
	f.restartAll(3 * time.Second)
	require.Equal(t, []string{"s0"}, f.hosts("third"))
	f.run(time.Minute)
	assert.ElementsMatch(t, []string{"s0", "s1", "s2"}, slices.Concat(f.hosts("job"), f.hosts("second"), f.hosts("third")))
	assert.Len(t, f.moves, 2)
}
