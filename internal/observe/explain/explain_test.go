package explain_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/observe/explain"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

// The causes that the engine can be made to show are tested with it.

const ms = time.Millisecond

var (
	now   = time.Unix(1e9, 0)
	chain = &spec.Spec{Components: []spec.Component{{Name: "in"}, {Name: "model", Calls: spec.Calls{Length: 40 * ms}}, {Name: "store"}}}
)

func explained(l outcome.Ledger, traces ...trace.Trace) explain.Explanation {
	return explain.Of(chain, &stats.Snapshot{Ledger: l, Traces: traces})
}

func ExampleExplanation_Text() {
	x := explained(outcome.Ledger{Complete: 990, Late: 10}, trace.Trace{
		At: now, Outcome: outcome.Late, Latency: 64 * ms, Deadline: 50 * ms, Contents: "bell \a",
		Hops: []trace.Hop{
			{},
			{Component: 1, Keeper: 1, Wait: 2 * ms, Run: 40 * ms, Budget: 44 * ms},
			{Component: 2, Keeper: 2, Worker: 1, Transit: 18 * ms, Run: 4 * ms, Budget: 3 * ms},
		},
	})
	fmt.Print(x.Text(1, now.Add(time.Second)))
	// Output:
	// 10 of 1,000 roots missed, most recently because the link from model on worker 0 to store on worker 1 is slow: crossing it took 18 ms.
	//
	// late after 64 ms, with a deadline of 50 ms, 1s ago
	// It was late because the link from model on worker 0 to store on worker 1 is slow: crossing it took 18 ms.
	// Tuple: bell \a
	// Component  Worker  Transit  Wait    Run  Budget  Timeline
	// in              0        -     -      -       -                           |
	// model           0        -  2 ms  40 ms   44 ms  .####################    |
	// store           1    18 ms     -   4 ms    3 ms                       ~~~~|~~~~~##
	//
	// ~ transit   . waiting   # execution   | deadline
}

func TestTheCommonestOfTheLatestMissesIsTheCause(t *testing.T) {
	failed := trace.Trace{At: now, Outcome: outcome.Failed, Blamed: 2, Error: "no disk\nstack"}
	stale := trace.Trace{At: now.Add(-time.Second), Outcome: outcome.Shed, Hops: []trace.Hop{{Wait: time.Minute}}}
	ledger := outcome.Ledger{Failed: 1, Shed: 99}
	x := explained(ledger, failed, stale)
	assert.Equal(t, explain.Cause{Kind: explain.Source, Component: "in"}, x.Cause)
	assert.Equal(t, outcome.Shed, x.Roots[0].Outcome)

	stale.At = now.Add(-time.Hour)
	assert.Equal(t, "100 of 100 roots missed, most recently because store failed: no disk.", explained(ledger, failed, stale).Summary)
}

func TestNoCauseIsMadeUp(t *testing.T) {
	onTime := trace.Trace{Hops: []trace.Hop{{}, {Component: 2, Keeper: 2, Run: ms}}}
	assert.Equal(t, "No root has ended yet.", explained(outcome.Ledger{Emitted: 5}).Summary)
	x := explained(outcome.Ledger{Complete: 1, Expired: 1}, onTime)
	assert.Equal(t, "1 of 2 roots missed, and none of those was sampled.", x.Summary)
	assert.Zero(t, x.Cause)
	assert.Equal(t, explain.Lost, explained(outcome.Ledger{Complete: 1, Lost: 1}, onTime).Cause.Kind)
	assert.Contains(t, explained(outcome.Ledger{Late: 1}, trace.Trace{Outcome: outcome.Late, Blamed: 999}).Summary, "(unknown)")
}

func TestWhatASourceHasLostIsNotBlamedOnAWorker(t *testing.T) {
	x := explain.Of(&spec.Spec{Components: []spec.Component{{Name: "in", Kind: spec.Spout}}}, &stats.Snapshot{
		Ledger: outcome.Ledger{Complete: 1, Lost: 5}, Traces: []trace.Trace{{Hops: []trace.Hop{{}}}},
		Components: []stats.Component{{Misses: outcome.Ledger{Lost: 5}, Errors: []string{"removed unread"}}},
	})
	assert.Equal(t, "5 of 6 roots missed, mostly because in has lost records; its first error: removed unread.", x.Summary)
	assert.Equal(t, explain.Cause{Kind: explain.Lost, Component: "in"}, x.Cause)
}

func TestALinkIsNotCalledSlowForARootThatWasOnTime(t *testing.T) {
	crossed := trace.Trace{Deadline: time.Second, Hops: []trace.Hop{{}, {Component: 2, Keeper: 2, Worker: 1, Transit: ms}}}
	assert.Contains(t, explained(outcome.Ledger{Complete: 1}, crossed).Roots[0].Sentence, "on worker 1 takes the longest: crossing it took 1 ms")
}
