package health_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/health"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/internal/observe/stats"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

var began = time.Unix(1e9, 0)

type change = func(*control.Status)

// running returns the status of a spout and a sink that had a bad day, but not lately.
func running(changes ...change) *control.Status {
	s := &control.Status{
		Name: "p", State: control.Running, Started: began, Generation: 5, Restarts: 9, Crashes: 9,
		Setback:    &control.Failure{Text: "exit status 7", Worker: control.WorkerID{Generation: 2}},
		Components: []control.Component{{Name: "in", Guarantee: 0.9}, {Name: "out"}},
		Stats: stats.Snapshot{Tally: perfguard.Tally{Uncounted: true}, Components: []stats.Component{
			{Roots: stats.Roots{Tasks: 1, Tally: perfguard.Tally{Uncounted: true}}}, {Withheld: 7, Spoiled: 1},
		}},
	}
	s.Recent.Components = map[int]history.Component{}
	for _, c := range changes {
		c(s)
	}
	return s
}

func roots(complete, expired uint64) change {
	return func(s *control.Status) {
		s.Recent.Roots = history.Roots{
			Ledger: outcome.Ledger{Complete: complete, Expired: expired}, Tally: perfguard.Tally{Roots: complete + expired, Shortfall: float64(expired)},
		}
		s.Recent.Components[0] = history.Component{Roots: s.Recent.Roots}
	}
}

func in(state control.State) change { return func(s *control.Status) { s.State = state } }

func deaths(seconds ...time.Duration) change {
	return func(s *control.Status) {
		for _, at := range seconds {
			s.Recent.Events = append(s.Recent.Events, history.Event{Kind: history.WorkerDied, At: began.Add(at * time.Second)})
		}
	}
}

func restarting(crashes int) change {
	return func(s *control.Status) { s.State, s.Generation, s.Crashes = control.Submitted, 2, crashes }
}

func sinkDown(s *control.Status)   { s.Stats.Components[1].Outage = "refused" }
func sourceDown(s *control.Status) { s.Stats.Components[0].Outage = "refused" }
func stalled(s *control.Status)    { s.Stall = &control.Stall{For: 12 * time.Second, Text: "it is held"} }
func withholds(s *control.Status)  { s.Recent.Components[1] = history.Component{Withheld: 1} }
func spoils(s *control.Status)     { s.Recent.Components[1] = history.Component{Spoiled: 1} }
func accepts(s *control.Status)    { s.Components[0].Guarantee = 0 }

func squeezed(s *control.Status) {
	s.Placement.Has, s.Placement.Asked = control.Width{Workers: 1, Slots: 2}, control.Width{Workers: 3, Slots: 2}
}

func loses(s *control.Status) {
	s.Recent.Components[0] = history.Component{Roots: history.Roots{Tally: perfguard.Tally{Uncounted: true}}}
}

func TestTheVerdictIsOfTheLastMinuteAndNamesTheCause(t *testing.T) {
	for _, c := range []struct {
		status *control.Status
		want   control.Verdict
		reason string
	}{
		{running(), control.VerdictHealthy, "it is idle"},
		{running(roots(90, 10)), control.VerdictHealthy, "level 90% over 100 roots in the last minute"},
		{running(deaths(1, 1, 2, 30)), control.VerdictHealthy, "it is idle"},
		{running(roots(89, 11)), control.VerdictBelowGuarantee, `at "in": level 89% in the last minute, against 90%; 11 of 100 roots missed`},
		{running(roots(0, 5), accepts), control.VerdictBelowGuarantee, "every root of the last minute has missed"},
		{running(loses), control.VerdictBelowGuarantee, "an unknown number of roots were lost in the last minute"},
		{running(roots(1, 9), withholds), control.VerdictWithholding, `withheld results at "out"`},
		{running(spoils), control.VerdictFailing, `"out" failed in Tick`},
		{running(roots(1, 9), stalled), control.VerdictStalled, "it is held"},
		{running(stalled, sinkDown, squeezed), control.VerdictSinkDown, `outage at "out": refused`},
		{running(sourceDown), control.VerdictSourceDown, `outage at "in": refused`},
		{running(squeezed), control.VerdictShortOfWorkers, "p has 2 of the 6 slots"},
		{running(restarting(2)), control.VerdictShortOfWorkers, "p is restarting workers"},
		{running(restarting(3)), control.VerdictCrashLoop, "3 crashes in a row; the latest died with: exit status 7"},
		{running(deaths(1, 20, 40)), control.VerdictCrashLoop, "3 restarts in the last minute"},
		{running(in(control.Paused), roots(0, 9)), control.VerdictPaused, "until it is resumed"},
		{running(in(control.Paused), sinkDown), control.VerdictSinkDown, "refused"},
		{running(in(control.Starting)), control.VerdictStarting, "opening their tasks"},
		{running(in(control.Finished), sinkDown, roots(0, 9)), control.VerdictFinished, "its input has ended"},
		{running(in(control.Failed), func(s *control.Status) { s.Failure = s.Setback }), control.VerdictFailed, "p has failed: exit status 7"},
	} {
		got := health.Watch{}.Judge(c.status, 0, began)
		assert.Equal(t, c.want, got.Verdict, c.reason)
		assert.Contains(t, got.Reason, c.reason)
		if c.want.Bad() {
			assert.Equal(t, got.Reason+"\n", health.TroublesOf(c.status)[:1].Text(), "the first line of the status")
		}
	}
}

// judge looks at a status once a second.
type judge struct {
	health.Watch
	clock time.Duration
}

func (j *judge) see(seconds int, changes ...change) control.Verdict {
	for range seconds {
		j.clock += time.Second
		j.Watch = j.Judge(running(changes...), j.clock, began.Add(j.clock))
	}
	return j.Verdict
}

func TestARebalanceKeepsTheVerdictUnlessItsWorkersDoNotStart(t *testing.T) {
	var j judge
	j.see(5)
	assert.Equal(t, control.VerdictHealthy, j.see(9, in(control.Starting)))
	assert.Equal(t, began, j.Since)
	assert.Equal(t, control.VerdictStarting, j.see(1, in(control.Starting)))
	assert.Equal(t, control.VerdictHealthy, j.see(1))
}

func TestAPauseAndAResumeShowAtOnce(t *testing.T) {
	var j judge
	j.see(5, roots(1, 9))
	assert.Equal(t, control.VerdictPaused, j.see(1, roots(1, 9), in(control.Paused)))
	assert.Equal(t, control.VerdictHealthy, j.see(1))
}

func TestANewJudgeKeepsAStallUntilItCouldHaveSeenIt(t *testing.T) {
	var old, next judge
	old.see(3, stalled)
	next.Watch = health.Resume(old.Health, 0, time.Minute)
	assert.Equal(t, control.VerdictStalled, next.see(74))
	assert.Equal(t, old.Since, next.Since)
	assert.Equal(t, control.VerdictHealthy, next.see(1))
}

func TestAVerdictNeitherFlapsNorHidesATroubleNorStays(t *testing.T) {
	troubles := []change{sinkDown, sourceDown, stalled, withholds, spoils, squeezed, roots(1, 9), restarting(1), restarting(5)}
	rapid.Check(t, func(t *rapid.T) {
		var j judge
		var troubled time.Duration
		for range rapid.IntRange(1, 30).Draw(t, "spells") {
			present := rapid.SliceOfN(rapid.SampledFrom(troubles), 0, 2).Draw(t, "troubles")
			for range rapid.IntRange(1, 20).Draw(t, "seconds") {
				before := j.Health
				now := j.see(1, present...)
				if len(present) > 0 {
					troubled = j.clock
					require.True(t, now.Bad())
				}
				if j.clock-troubled >= health.Settle {
					require.Equal(t, control.VerdictHealthy, now)
				}
				if now == before.Verdict {
					require.Equal(t, before.Since, j.Since)
				} else if now == control.VerdictHealthy && before.Verdict.Bad() {
					require.GreaterOrEqual(t, j.clock-troubled, health.Settle)
				}
			}
		}
	})
}
