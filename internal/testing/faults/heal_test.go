package faults_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/faults"
	"github.com/gale-stream/gale/topology"
)

const second = time.Second

// steady returns a scenario in which a row comes out every 50 ms, on three nodes. Its sink is shadowed or plain.
func steady(shadow int, round ...faults.Fault) faults.Scenario {
	return faults.Scenario{
		Nodes: 3, Supervisors: 3, Latency: time.Millisecond / 2, Rounds: [][]faults.Fault{round},
		Job: faults.Job{Workers: 3, Slots: 1, Timing: topology.Leased, Epoch: second, Pipelines: []faults.Pipeline{{
			Name: "a", Aggregate: faults.Running, Tasks: 3, Sink: faults.Sink{Tasks: 3, Shadow: shadow},
			Source: faults.Source{Tasks: 1, Burst: 1, Period: second / 20, Resumes: true},
			Stages: []faults.Stage{{Shape: faults.Single, Grouping: faults.RoundRobin, Tasks: 3}},
		}}},
	}
}

// play returns the history of a scenario that breaks no rule.
func play(t *testing.T, s faults.Scenario) faults.History {
	log := io.Discard
	if *verbose {
		log = os.Stderr
	}
	h := faults.Run(t, s, log)
	require.Empty(t, faults.Check(s.Job, h))
	return h
}

// longestWait returns the longest that the sink's table has gone without a row for a later event than it had.
func longestWait(h faults.History) (longest time.Duration) {
	rows := h.Records["a"].Rows
	last := rows[0]
	for _, r := range rows {
		if r.Events[0].Offset > last.Events[0].Offset {
			longest, last = max(longest, r.At.Sub(last.At)), r
		}
	}
	return longest
}

func TestResultsComeAgainInSeconds(t *testing.T) {
	const leader, supervisor = "the leader", "s0"
	// Each fault comes at some point of an epoch, and outlasts its bound.
	fault := func(kind faults.Kind, target, peer string) faults.Fault {
		return faults.Fault{At: 3300 * time.Millisecond, For: 8 * second, Kind: kind, Target: target, Peer: peer}
	}
	var freezes []faults.Fault
	for i := range time.Duration(5) {
		freezes = append(freezes, faults.Fault{At: 3*second + i*7*second, For: 5 * second, Kind: faults.Freeze, Target: leader})
	}
	type test struct {
		round  []faults.Fault
		within time.Duration
		deaths bool
	}
	one := func(f faults.Fault, within time.Duration, deaths bool) test {
		return test{[]faults.Fault{f}, within, deaths}
	}
	tests := map[string]test{
		"a worker is killed":      one(fault(faults.KillWorker, "", ""), second, true),
		"a supervisor is killed":  one(fault(faults.Kill, supervisor, ""), 3*second, true),
		"the leader is killed":    one(fault(faults.Kill, leader, ""), 3*second, false),
		"a worker is frozen":      one(fault(faults.FreezeWorker, "", ""), 6*second, true),
		"a supervisor is frozen":  one(fault(faults.Freeze, supervisor, ""), 6*second, true),
		"a supervisor is cut off": one(fault(faults.Isolate, supervisor, ""), 6*second, true),
		"the leader is cut off":   one(fault(faults.Isolate, leader, ""), 6*second, false),
		"five leaders are frozen": {freezes, 6 * second, false},
		"the leader is cut off with a supervisor": {
			[]faults.Fault{fault(faults.Isolate, leader, ""), fault(faults.Isolate, supervisor, "")}, 6 * second, true,
		},
	}
	nodes := []string{"127.0.0.2", "127.0.0.3", "127.0.0.4"}
	for i, node := range nodes {
		next, third := nodes[(i+1)%3], nodes[(i+2)%3]
		tests[fmt.Sprint("link ", i, " is cut")] = one(fault(faults.CutLink, node, next), 6*second, false)
		tests[fmt.Sprint("node ", i, " loses its peers")] = test{
			[]faults.Fault{fault(faults.CutLink, node, next), fault(faults.CutLink, node, third)}, 6 * second, false,
		}
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			h := play(t, steady(1<<20, test.round...))
			// The last commit before the fault was up to 300 ms earlier.
			waited := longestWait(h)
			t.Log("no new row for", waited)
			assert.LessOrEqual(t, waited, test.within+300*time.Millisecond)
			assert.Equal(t, test.deaths, h.Deaths)
		})
	}
}

// The oracle has the rule. A plain sink shows it, since that needs no commit in order to write.
func TestAWorkerThatIsCutOffStopsBeforeItsReplacementStarts(t *testing.T) {
	for _, mode := range []topology.RecoveryMode{topology.Rewind, topology.Continue} {
		s := steady(0, faults.Fault{At: 3 * second, For: 20 * second, Kind: faults.Isolate, Target: "s0"})
		s.Job.Workers, s.Job.Recovery = 1, mode
		h := play(t, s)
		require.True(t, h.Deaths)
		rows := h.Records["a"].Rows
		offsets := make([]int, len(rows))
		for i, r := range rows {
			offsets[i] = r.Events[0].Offset
		}
		slices.Sort(offsets)
		// A second since the checkpoint, and two until the permit lapses.
		assert.LessOrEqual(t, len(rows)-len(slices.Compact(offsets)), 3*20, mode)
	}
}

func TestWorkersRunOnWhileMostNodesHaveExited(t *testing.T) {
	lose := func(kind faults.Kind) faults.History {
		s := steady(0,
			faults.Fault{At: 3 * second, For: 15 * second, Kind: kind, Target: "127.0.0.2"},
			faults.Fault{At: 4 * second, For: 14 * second, Kind: kind, Target: "127.0.0.3"})
		s.Job.Recovery = topology.Continue
		return play(t, s)
	}
	killed := lose(faults.Kill)
	assert.Less(t, longestWait(killed), second)
	assert.False(t, killed.Deaths)

	// These two could be a majority beyond a cut, and replacing the workers.
	silent := lose(faults.Isolate)
	assert.Greater(t, longestWait(silent), 10*second)
	assert.False(t, silent.Deaths, "the workers were only suspended")
}
