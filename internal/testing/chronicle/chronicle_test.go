package chronicle

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

func minute(n int) time.Time { return time.Unix(int64(60*n), 0) }

func TestEachEventThatIsMissingOrRepeatedIsCaught(t *testing.T) {
	sound := []history.Event{
		{Kind: history.LeaderElected, Host: "n"}, {Kind: history.SupervisorJoined, Host: "s"}, {Kind: history.Submitted, Run: "r"},
		{Kind: history.Started, Run: "r"}, {Kind: history.Paused, Run: "r"}, {Kind: history.Resumed, Run: "r"}, {Kind: history.WorkerDied, Run: "r"},
		{Kind: history.SupervisorDown, Host: "s"}, {Kind: history.Finished, Run: "r"},
	}
	for i := range sound {
		sound[i].At = minute(i)
	}
	acts := &Acts{Workers: []Kill{{"r", minute(6)}}, Supervisors: []Kill{{"s", minute(7)}}}
	acts.Pause(control.Paused, minute(4))
	cluster := &control.Cluster{
		Leader: "n", Down: []control.SupervisorStatus{{Name: "s", DownSince: minute(7)}},
		Topologies: []control.Status{{ID: "r", State: control.Finished, Restarts: 1}},
	}
	check := func(events, followed []history.Event) []string {
		for i := range events {
			events[i].Seq = uint64(i + 1)
		}
		return CheckTimeline(events, followed, acts, cluster)
	}
	assert.Empty(t, check(sound, sound[:4]))
	assert.NotEmpty(t, check(sound, sound[1:4]))
	for _, i := range []int{0, 2, 4, 6, 7, 8} {
		assert.NotEmpty(t, check(slices.Concat(sound[:i], sound[i+1:]), nil), "without %s", sound[i].Kind)
	}
	for _, i := range []int{1, 2, 4, 5, 6, 7, 8} {
		assert.NotEmpty(t, check(slices.Concat(sound[:i+1], sound[i:]), nil), "with %s twice", sound[i].Kind)
	}
}

func TestAFallingCounterAndALostPointAreCaught(t *testing.T) {
	var r Reader
	s := control.Status{Name: "job", Spec: &spec.Spec{}, Totals: new(history.Totals)}
	s.Totals.ReleaseWait.Counts[3] = 1
	r.Scraped(&s)
	r.Scraped(&s)
	point := func(n int) history.Point { return history.Point{At: minute(n), Ledger: outcome.Ledger{Emitted: 1}} }
	both := history.History{Now: minute(3), Runs: []history.Run{{Points: []history.Point{point(1), point(2)}}}}
	r.Charted(both)
	assert.Empty(t, r.wrong)

	s.Totals = new(history.Totals)
	r.Scraped(&s)
	r.Charted(history.History{Now: minute(3), Runs: []history.Run{{Points: []history.Point{point(2)}}}})
	assert.Regexp(t, `(?s)gale_release_wait_seconds job count has fallen from 1 to 0.*has lost or changed its point`, strings.Join(r.wrong, "\n"))

	s.Started, s.Stats.Ledger.Emitted = minute(0), 3
	assert.Len(t, checkSums(both, []control.Status{s}, &s), 2)
}
