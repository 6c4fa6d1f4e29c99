package explain_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/observe/explain"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

// The causes that the engine can be made to show are tested with it, and in the cluster's simulation.

const ms = time.Millisecond

var (
	now   = time.Unix(1e9, 0)
	chain = &spec.Spec{Components: []spec.Component{
		{Name: "in", Kind: spec.Spout}, {Name: "model", Calls: spec.Calls{Length: 40 * ms}}, {Name: "store", Parallelism: 4},
	}}
	slowModel, floodedStore = trace.Cause{Kind: trace.Slow, Component: 1}, trace.Cause{Kind: trace.Flooded, Component: 2}
)

// figures are those of a running topology, as of now.
type figures struct{ stats.Snapshot }

func withOnTime(roots uint64, traces ...trace.Trace) *figures {
	return &figures{stats.Snapshot{Ledger: outcome.Ledger{Complete: roots}, Traces: traces, Blame: trace.Blame{At: now}}}
}

// missed adds n misses, so many seconds ago.
func (f *figures) missed(c trace.Cause, ago int64, n uint64) *figures {
	f.Ledger.Late += n
	f.Blame.Add(c, now.Unix()-ago, n)
	return f
}

func (f *figures) explained() explain.Explanation { return explain.Of(chain, &f.Snapshot) }

func ExampleExplanation_Text() {
	x := withOnTime(990, trace.Trace{
		At: now, Outcome: outcome.Late, Latency: 64 * ms, Deadline: 50 * ms, Contents: "bell \a",
		Hops: []trace.Hop{
			{},
			{Component: 1, Keeper: 1, Wait: 2 * ms, Run: 40 * ms, Budget: 44 * ms},
			{Component: 2, Keeper: 2, Worker: 1, Transit: 18 * ms, Run: 4 * ms, Budget: 3 * ms},
		},
	}).missed(trace.Cause{Kind: trace.Link, Component: 2, From: 1}, 0, 10).explained()
	fmt.Print(x.Text(1, now.Add(time.Second)))
	// Output:
	// In the last minute, roots missed because the link from model to store is slow.
	//
	// Missed  Because
	//     10  the link from model to store is slow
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

func TestTheHeadlineGoesByCountsAndNotByTheLatestSample(t *testing.T) {
	failed := trace.Cause{Kind: trace.Failed, Component: 2}
	x := withOnTime(5,
		trace.Trace{At: now, Outcome: outcome.Failed, Blamed: 2, Error: "no disk\nstack", Cause: failed},
		trace.Trace{At: now.Add(-30 * time.Second), Outcome: outcome.Shed, Cause: slowModel},
	).missed(failed, 0, 10).missed(slowModel, 30, 90).explained()
	assert.Equal(t, "In the last minute, 90% of the misses were because model is slow.", x.Summary)
	assert.Equal(t, []string{"model"}, x.Culprits)
	assert.Equal(t, "It was shed because model is slow, as the roots that were admitted show.", x.Roots[0].Sentence)
	assert.Equal(t, "It missed because store failed: no disk.", x.Roots[1].Sentence)
}

func TestCausesThatAreAboutAsCommonDoNotTakeTurns(t *testing.T) {
	for _, n := range []uint64{90, 100, 110} {
		x := withOnTime(0).missed(floodedStore, 0, n).missed(slowModel, 1, 100).explained()
		assert.Equal(t, "model is slow and store gets more than it can handle", x.Headline)
		assert.Equal(t, []string{"model", "store"}, x.Culprits)
	}
}

func TestOldCausesAgeOut(t *testing.T) {
	paused := trace.Cause{Kind: trace.Paused}
	f := withOnTime(10, trace.Trace{At: now.Add(-3 * time.Minute), Outcome: outcome.Shed, Cause: paused}).missed(paused, 180, 90)
	x := f.explained()
	assert.Equal(t, "No root missed in the last minute. Before that, 90 of 100 roots did.", x.Summary)
	assert.Zero(t, x.Cause)

	f.Blame.Ended = true
	assert.Equal(t, "90 of 100 roots missed, because the topology was paused.", f.explained().Summary)
	assert.Empty(t, f.explained().Culprits)

	f.Blame.Ended, f.Tally.Uncounted = false, true
	f.Blame.Absences = []trace.Absence{{Worker: 0, Kind: trace.Dead, From: now.Add(-time.Second), To: now, Spouts: true}}
	assert.Equal(t, "An unknown number of roots were lost because worker 0 died.", f.explained().Summary)
	assert.Equal(t, "In the last minute, roots missed because model is slow. An unknown number more were lost when worker 0 died.",
		f.missed(slowModel, 30, 1).explained().Summary)
}

func TestDelaysDuringAnAbsenceAreChargedToTheWorker(t *testing.T) {
	f := withOnTime(0).missed(floodedStore, 21, 50).missed(trace.Cause{Kind: trace.Silent}, 15, 40).missed(floodedStore, 5, 10)
	f.Blame.Absences = []trace.Absence{{Worker: 1, Kind: trace.Frozen, From: now.Add(-23 * time.Second), To: now.Add(-20 * time.Second)}}
	x := f.explained()
	assert.Equal(t, "In the last minute, 90% of the misses were because worker 1 was frozen or cut off.", x.Summary)
	assert.Equal(t, explain.Cause{Kind: trace.Frozen, Worker: new(1)}, x.Cause)
	assert.Empty(t, x.Culprits)
}

func TestAQueueAtASkewedBoltIsAHotKey(t *testing.T) {
	f := withOnTime(0).missed(floodedStore, 0, 10).missed(trace.Cause{Kind: trace.Unknown, Component: 2}, 0, 30)
	f.Components = []stats.Component{2: {Skew: stats.Skew{Busiest: 300, All: 1000}}}
	assert.Equal(t, "In the last minute, roots missed because store gets more than it can handle.", f.explained().Summary)
	assert.EqualValues(t, 40, f.explained().Missed)
	f.Components[2].Skew.Busiest = 600
	assert.Equal(t, "a hot key overloads one task of store", f.explained().Headline)
}

func TestNoCauseIsMadeUp(t *testing.T) {
	assert.Equal(t, "No root has ended yet.", withOnTime(0).explained().Summary)
	f := withOnTime(1, trace.Trace{Outcome: outcome.Late, Blamed: 999})
	f.Ledger.Late, f.Blame.Ended = 1, true
	x := f.explained()
	assert.Equal(t, "1 of 2 roots missed, and their causes were not recorded.", x.Summary)
	assert.Zero(t, x.Cause)
	assert.Contains(t, x.Roots[0].Sentence, "(unknown)")
}

func TestWhatASourceHasLostIsNotBlamedOnAWorker(t *testing.T) {
	f := withOnTime(1).missed(trace.Cause{Kind: trace.Lost}, 0, 5)
	f.Components = []stats.Component{{Errors: []string{"removed unread"}}}
	x := f.explained()
	assert.Equal(t, "In the last minute, roots missed because work was lost at in: removed unread.", x.Summary)
	assert.Equal(t, explain.Cause{Kind: trace.Lost, Component: "in"}, x.Cause)
}

func TestALinkIsNotCalledSlowForARootThatWasOnTime(t *testing.T) {
	crossed := trace.Trace{Deadline: time.Second, Hops: []trace.Hop{{}, {Component: 2, Keeper: 2, Worker: 1, Transit: ms}}}
	assert.Contains(t, withOnTime(1, crossed).explained().Roots[0].Sentence, "on worker 1 takes the longest: crossing it took 1 ms")
}

func TestASentenceHasOnlyTheFiguresOfItsWaterfall(t *testing.T) {
	figure := regexp.MustCompile(`[\d.]+ (ns|µs|ms|s)\b`)
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		some := func() time.Duration { return time.Duration(r.IntN(2) * r.IntN(int(60*ms))) }
		root := trace.Trace{
			Outcome: []outcome.Outcome{outcome.Complete, outcome.Late, outcome.Expired, outcome.Rejected}[r.IntN(4)], Deadline: 50 * ms,
			Hops: []trace.Hop{{Wait: some(), Reason: trace.Reason(r.IntN(7))}},
		}
		for c := range uint16(r.IntN(3)) {
			root.Hops = append(root.Hops, trace.Hop{
				Component: c + 1, Keeper: uint16(1 + r.IntN(2)), Reason: trace.Reason(r.IntN(3)), Transit: some(), Wait: some(), Run: some(), Budget: some(),
			})
		}
		f := withOnTime(1, root)
		f.Components = []stats.Component{{}, {Length: 777 * ms, Budget: 555 * ms}, {Length: 777 * ms, Budget: 555 * ms}}
		told := f.explained().Roots[0]
		var shown []string
		for _, s := range told.Steps {
			shown = append(shown, table.Duration(s.Transit), table.Duration(s.Wait), table.Duration(s.Run), table.Duration(s.Budget))
			if told.Cause.Kind == trace.Slow && told.Cause.Component == s.Component {
				require.GreaterOrEqual(t, s.Run, s.Budget, "seed %d: %s", seed, told.Sentence)
			}
		}
		require.Subset(t, shown, figure.FindAllString(told.Sentence, -1), "seed %d: %s", seed, told.Sentence)
	}
}
