package health_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/health"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// troubled returns a status in which each component has all the troubles that it can.
func troubled(state control.State) *control.Status {
	misses := outcome.Ledger{Failed: 2, Lost: 1500}
	return &control.Status{
		Name: "p", State: state, Components: []control.Component{{Name: "in"}, {Name: "window"}, {Name: "out"}},
		Stats: stats.Snapshot{Components: []stats.Component{
			{Misses: misses, Roots: stats.Roots{Ledger: misses}, Errors: []string{"bad\x1b\nstack"}, Counters: map[string]uint64{"dead_letters": 2}},
			{Misses: outcome.Ledger{Failed: 9, Lost: 9}, Stragglers: 3},
			{Released: 6, Withheld: 4, Unwritten: 5, Outage: "refused", Counters: map[string]uint64{"dead_letters": 7}},
		}},
	}
}

func ExampleTroublesOf() {
	fmt.Println(health.TroublesOf(troubled(control.Running)).Text())

	cut := troubled(control.Finished)
	cut.Cut, cut.Checkpoint.Epoch = true, 4
	fmt.Println(health.TroublesOf(cut).Err(health.Error))
	// Output:
	// outage at "out", with 5 results unwritten: refused
	// withheld results at "out": 4 of 10 missed the guarantee
	// failed records at "in": 2 so far could not be decoded or sent on; its first error: bad\x1b
	// lost records at "in": 1,500 so far went missing before they were read; its first error: bad\x1b
	// stragglers at "window": 3 so far came too late for a window, and no bolt reads them
	// dead letters at "out": 7 so far
	//
	// outage at "out": refused
	// unwritten results at "out": 5 had not been written when it stopped
	// p was stopped before it had drained, so results may be missing; 'submit --replace' resumes from its last checkpoint
}

func TestResultsThatWaitForTheirEpochAreNoTrouble(t *testing.T) {
	s := &control.Status{Components: []control.Component{{Name: "out"}}, Stats: stats.Snapshot{Components: []stats.Component{{Unwritten: 5}}}}
	for _, s.State = range []control.State{control.Running, control.Paused, control.Draining} {
		assert.Empty(t, health.TroublesOf(s))
	}
	s.State = control.Finished
	assert.Error(t, health.TroublesOf(s).Err(health.Error))
}

func TestADeathIsATroubleUntilItsSuccessorRuns(t *testing.T) {
	const down = "p is restarting workers; the latest died with: out of memory\n"
	for _, c := range []struct {
		state      control.State
		generation uint64
		worker     control.WorkerStatus
		want       string
	}{
		{control.Submitted, 2, control.WorkerStatus{}, down},
		{control.Starting, 3, control.WorkerStatus{State: control.WorkerStarting}, down},
		{control.Running, 3, control.WorkerStatus{State: control.WorkerRunning}, ""},
		{control.Submitted, 3, control.WorkerStatus{}, ""}, // a later rebalance
		{control.Starting, 4, control.WorkerStatus{State: control.WorkerStarting}, ""},
		{control.Running, 2, control.WorkerStatus{Incarnation: 1, State: control.WorkerWaiting}, down},
		{control.Running, 2, control.WorkerStatus{Incarnation: 1, State: control.WorkerRunning}, ""},
		{control.Finished, 2, control.WorkerStatus{Incarnation: 1, State: control.WorkerStopped}, ""},
	} {
		s := &control.Status{
			Name: "p", State: c.state, Generation: c.generation, Workers: []control.WorkerStatus{c.worker},
			Setback: &control.Failure{Worker: control.WorkerID{Generation: 2}, Text: "out of memory\nstack"},
		}
		assert.Equal(t, c.want, health.TroublesOf(s).Text(), "%+v", c)
	}
}

func TestWhatAHaltInterruptsIsNoError(t *testing.T) {
	s := troubled(control.Failed)
	s.Stats.Components[1].Spoiled = 1
	s.Failure = &control.Failure{Text: "the cause\nthe remedy", Output: "noise", Halt: control.Halt{Halted: true, Withholds: true}}
	troubles := health.TroublesOf(s)
	assert.NoError(t, troubles.Err(health.Error))
	assert.Regexp(t, "^p has halted: the cause\n  the remedy\n", troubles.Text())
	assert.Equal(t, "p has halted: the cause (and 4 more; see 'gale status p')\n", troubles.Headline("p"))
	assert.Equal(t, "the cause\nthe remedy", view.Of(s).Failure)
}

func TestALossIsNotBlamedOnTheWrongCause(t *testing.T) {
	for want, c := range map[string]struct {
		lost      uint64
		uncounted bool
		errors    []string
		restarts  int
	}{
		"an unknown number went missing before they were read; its first error: gone":                {0, true, []string{"gone"}, 0},
		"3 and an unknown number more went missing when the spout was stopped":                       {3, true, nil, 1},
		"3 went missing before they were read, or when the spout was stopped; its first error: gone": {3, false, []string{"gone"}, 1},
	} {
		lost := outcome.Ledger{Lost: c.lost}
		s := &control.Status{State: control.Finished, Restarts: c.restarts, Components: []control.Component{{Name: "in"}}}
		s.Stats.Components = []stats.Component{{Misses: lost, Errors: c.errors, Roots: stats.Roots{Ledger: lost, Tally: perfguard.Tally{Uncounted: c.uncounted}}}}
		assert.Equal(t, []string{`lost records at "in": ` + want}, health.TroublesOf(s).Warnings())
	}
}
