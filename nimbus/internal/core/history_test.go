package core

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// pair is a leader whose job has a worker on a and on b. In each tick, each worker makes a call and ends a root.
type pair struct {
	*node
	up   []string
	work map[control.WorkerID]uint64
}

func newPair(t *testing.T) *pair {
	p := &pair{node: newNode(t, func(state.Command) {}), up: []string{"a", "b"}, work: map[control.WorkerID]uint64{}}
	p.run(control.Period)
	require.NoError(t, p.request(Admit(p.state, submission("job", 2, 1), p.now)))
	p.reconcile()
	return p
}

func (p *pair) run(d time.Duration) {
	for range Ticks(d) {
		for _, name := range p.up {
			p.view.OnHeartbeat(p.state, heartbeatOf(name, 1))
		}
		for job := range state.Generations(p.state.OldestFirst()) {
			for i, w := range job.Workers {
				if id := job.WorkerID(i); slices.Contains(p.up, w.Host.Name) && !w.Vacant {
					p.work[id]++
					n := p.work[id]
					p.view.OnReport(p.state, control.Report{Worker: id, Phase: control.Opened, Stats: stats.Snapshot{
						Ledger: outcome.Ledger{Emitted: n, Complete: n}, Tally: perfguard.Tally{Roots: n}, Components: []stats.Component{{}, {Calls: n}},
					}})
				}
			}
		}
		p.view.OnBeacon(OwnBeacon)
		p.tick()
		require.NoError(p.t, p.request(p.view.CutPoints(p.state, p.now), nil))
		p.reconcile()
	}
}

// scrape returns the calls that Prometheus is told of.
func (p *pair) scrape() uint64 {
	job := p.state.Named("job")
	require.NoError(p.t, p.request(p.view.RecordTotals(p.state, job), nil))
	return job.Meter.Totals.Component(1).Calls
}

func (p *pair) points() []history.Point {
	h, err := p.view.History(p.state, control.Query{Name: "job"}, p.now)
	require.NoError(p.t, err)
	return h.Runs[0].Points
}

// events returns the timeline from a seq on, without the verdicts.
func (n *node) events(after uint64) (lines []string) {
	for _, e := range n.state.Timeline.Select(history.Filter{After: after}) {
		if e.Kind != history.Unhealthy && e.Kind != history.Recovered {
			lines = append(lines, fmt.Sprint(e.Kind, ": ", e.Text))
		}
	}
	return lines
}

func TestTheVerdictIsOfTheSameReadingAsTheRecentFigures(t *testing.T) {
	p := newPair(t)
	p.run(2 * time.Second)
	for range 2 * sampleEvery {
		p.run(control.Period)
		s := p.view.Status(p.state, p.state.Named("job"), p.now)
		assert.Contains(t, s.Health.Reason, fmt.Sprintf(" over %d roots ", s.Recent.Tally.Roots))
	}
}

func TestCountersOutlastALeaderThatDiesWithAWorker(t *testing.T) {
	p := newPair(t)
	p.run(10 * time.Second)
	require.EqualValues(t, 80, p.scrape())

	p.failOver()
	assert.EqualValues(t, 80, p.scrape(), "no worker has reported")
	p.run(time.Second)
	assert.EqualValues(t, 88, p.scrape())

	p.failOver()
	p.up = []string{"a"}
	p.run(control.Period)
	assert.EqualValues(t, 88, p.scrape(), "one worker has not reported")
	p.run(2 * time.Second)
	require.Equal(t, 1, p.state.Named("job").Restarts)
	before := p.scrape()
	assert.GreaterOrEqual(t, before, uint64(88))
	p.run(time.Second)
	assert.Equal(t, before+4, p.scrape(), "the other's calls count at once")
}

func TestHistoryGoesOnUnderANewLeaderAndCostsAnEntryInTenSeconds(t *testing.T) {
	p := newPair(t)
	p.run(45 * time.Second)
	before := p.points()
	p.failOver()
	assert.Equal(t, before[:4], p.points(), "only the open point has gone")
	p.run(time.Minute + 5*time.Second - control.Period)

	var sum uint64
	for _, point := range p.points() {
		sum += point.Ledger.Complete
	}
	assert.Equal(t, 2*p.work[p.state.Named("job").WorkerID(0)], sum)
	assert.Len(t, slices.DeleteFunc(p.log, func(entry []byte) bool { return state.KindOf(p.decode(entry)) != "points" }), 11)
	recent := p.view.Cluster(p.state, p.now).Topologies[0].Recent
	assert.InDelta(t, 8, float64(recent.Ledger.Complete)/recent.Span.Seconds(), 0.01)

	for range Ticks(time.Minute) { // it drops every other tick
		p.view.TickTakes(2 * control.Period)
		p.run(control.Period)
	}
	recent = p.view.Cluster(p.state, p.now).Topologies[0].Recent
	assert.LessOrEqual(t, recent.Span, time.Minute)
	assert.InDelta(t, 4, float64(recent.Ledger.Complete)/recent.Span.Seconds(), 0.01)
}

func TestALostSupervisorIsListedUntilItComesBackOrADayHasPassed(t *testing.T) {
	p := newPair(t)
	p.run(time.Second)
	after := p.state.Timeline[len(p.state.Timeline)-1].Seq
	p.up = []string{"a"}
	p.run(3 * time.Second)
	p.failOver()
	down := p.view.Cluster(p.state, p.now).Down
	require.Len(t, down, 1)
	assert.Equal(t, "b", down[0].Name)
	assert.WithinRange(t, down[0].DownSince, p.now.Add(-2*time.Second), p.now.Add(-time.Second))
	assert.Empty(t, p.view.Cluster(p.state, p.now.Add(24*time.Hour)).Down)
	assert.Equal(t, 1, p.view.Status(p.state, p.state.Named("job"), p.now).Recent.Restarts)

	p.up = []string{"a", "b"}
	p.run(time.Second)
	assert.Empty(t, p.view.Cluster(p.state, p.now).Down)
	assert.Equal(t, []string{
		"supervisor-down: the supervisor b is down",
		"worker-died: worker 1 was lost with the supervisor b",
		"supervisor-joined: the supervisor b has joined, with 1 slot",
		"restarted: worker 1 is started again, on b",
	}, slices.DeleteFunc(p.events(after), func(line string) bool { return strings.HasPrefix(line, "waiting: ") }))
}

func TestARunIsFoundByTheBeginningOfItsID(t *testing.T) {
	n := newNode(t, func(state.Command) {})
	for _, id := range []string{"job_1", "job_12", "job_2", "other"} {
		n.commit(state.Submit{Submission: submission(id, 1, 1)})
		n.commit(state.Drain{ID: control.ID(id), At: n.now})
	}
	for run, want := range map[string]string{"job_1": "job_1", "job_2": "job_2", "job_": "3 runs of job begin with", "other": `"job" has no run "other"`} {
		found, err := n.state.Find(control.Query{Name: "job", Run: run})
		if err != nil {
			require.ErrorContains(t, err, want)
		} else {
			assert.EqualValues(t, want, found.ID)
		}
	}

	n.commit(state.Forget{ID: "other"})
	events, err := n.state.Events(history.Filter{Topology: "other", Run: "oth"})
	require.NoError(t, err)
	assert.Len(t, events, 3, "they outlast their run")
	_, err = n.state.Events(history.Filter{Topology: "never"})
	assert.ErrorContains(t, err, "there is no topology")
}

func TestEachOutageOfNimbusIsOneEvent(t *testing.T) {
	n := newNode(t, func(state.Command) {})
	see := func(d time.Duration, up string, links ...roster.Link) {
		v := roster.View{LinksDown: links}
		for i, is := range up {
			v.Nodes = append(v.Nodes, roster.Node{Name: fmt.Sprint("n", i), Voter: true, Up: is == '+'})
		}
		for range Ticks(d) {
			require.NoError(t, n.request(n.view.Outages(n.state, v), nil))
		}
	}
	n.commit(state.Lead{Node: "n2", Term: 1})
	see(time.Second, "+-+") // which is too brief
	see(time.Minute, "+++", roster.Link{"n0", "n1"})
	n.failOver()
	n.commit(state.Lead{Node: "n0", Term: 2, Led: n.now.Add(-3 * time.Second)})
	see(time.Minute, "++-", roster.Link{"n0", "n1"}, roster.Link{"n0", "n2"}, roster.Link{"n1", "n2"})
	n.failOver()
	n.now = n.now.Add(time.Hour)
	n.commit(state.Lead{Node: "n1", Term: 3})
	see(time.Minute, "---") // it has yet to ask
	see(time.Minute, "++")
	assert.Equal(t, []string{
		"leader-elected: n2 leads",
		"link-down: the link between n0 and n1 is down",
		"leader-lost: nimbus lost its leader n2",
		"leader-elected: n0 leads, after 3s with no leader",
		"node-down: the node n2 does not answer the leader",
		"leader-lost: nimbus lost its leader n0 at some time in the last 1h0m1s",
		"leader-elected: n1 leads, having just started",
		"node-removed: the node n2, which was down, has been removed",
		"link-up: the link between n0 and n1 works again",
	}, n.events(0))
}
