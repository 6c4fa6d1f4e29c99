package faults_test

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/testing/faults"
	"github.com/gale-stream/gale/topology"
)

var (
	seed    = flag.Uint64("seed", 0, "run the scenario of this `seed` in place of the usual ones")
	verbose = flag.Bool("log", false, "print the faults, and what the daemons and workers log")
)

var usualSeeds = []uint64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 15, 17, 24, 25, 31, 35, 165, 187, 207}

func TestTheUsualSeedsDrawEveryFeatureAndFault(t *testing.T) {
	// drawn holds the values that each choice has taken.
	drawn := map[string]map[string]bool{}
	note := func(choices map[string]any) {
		for name, value := range choices {
			if drawn[name] == nil {
				drawn[name] = map[string]bool{}
			}
			drawn[name][fmt.Sprint(value)] = true
		}
	}
	for _, seed := range usualSeeds {
		s := faults.Draw(seed)
		note(map[string]any{"nodes": s.Nodes, "pool": len(s.Job.Pipelines), "recovery": s.Job.Recovery, "mixed": mixed(s.Job), "timing": s.Job.Timing})
		note(map[string]any{"moves": s.Moves, "scaled": s.MinSlots > 0, "calm": s.Calm.Kind, "bad host": s.BadHost})
		if s.Jam != nil {
			note(map[string]any{"jam": s.Jam.Kind})
		}
		for _, f := range slices.Concat(s.Rounds...) {
			note(map[string]any{"fault": f.Kind})
		}
		for _, p := range s.Job.Pipelines {
			note(map[string]any{
				"aggregate": p.Aggregate, "collected": p.Collected, "shadowed": p.Sink.Shadow > 0, "live": p.Source.Live, "resumes": p.Source.Resumes,
				"ranked": p.Source.Ranked, "backlog": p.Source.Backlog > 0, "at least once": p.Source.AtLeastOnce, "flawed": p.Source.Flawed,
				"sifted": p.Source.Stale && !p.Source.Watched,
				"port":   p.Port.Tasks > 0, "fallback": p.Port.Fallback, "remote": p.Port.Remote,
				"form": p.State.Form, "on disk": p.State.OnDisk, "expires": p.State.Expires, "dated late": p.State.DatedLate, "drifts": p.State.Drifts,
				"rules": p.Rules, "log": p.Log, "patient": p.Source.Patient, "drained first": p.Sink.Pinned && s.Calm.Kind == faults.Rebalance,
			})
			for _, s := range p.Stages {
				note(map[string]any{"hedge": s.Hedge, "batch": s.Batch})
				note(map[string]any{"shape": s.Shape, "grouping": s.Grouping, "io": s.IO, "retries": s.Retries, "partial": s.Partial, "marshals": s.Marshals})
			}
		}
	}
	assert.Contains(t, drawn, "jam")
	many := map[string]int{"fault": 25, "shape": 7, "grouping": 8, "aggregate": 5, "form": 10, "rules": 3, "recovery": 3, "log": 3, "hedge": 3, "bad host": 3}
	for name, values := range drawn {
		assert.Len(t, values, cmp.Or(many[name], 2), name)
	}
}

// mixed reports whether a job rewinds by default, though one of its spouts cannot.
func mixed(j faults.Job) bool {
	return j.Recovery == "" &&
		slices.ContainsFunc(j.Pipelines, func(p faults.Pipeline) bool { return !p.Source.Resumes }) &&
		slices.ContainsFunc(j.Pipelines, func(p faults.Pipeline) bool { return p.Source.Resumes && !p.Source.Live })
}

func TestSeeds(t *testing.T) {
	seeds := usualSeeds
	if *seed != 0 {
		seeds = []uint64{*seed}
	}
	log := io.Discard
	if *verbose {
		log = os.Stderr
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := faults.Draw(seed)
			// This comes first, so that it is there after a crash too.
			t.Logf("%vagain: go test ./internal/testing/faults -run Seeds -count 10 -failfast -seed %d -log", s, seed)
			history := faults.Run(t, s, log)
			violations := faults.Check(s.Job, history)
			t.Attr("faults", fmt.Sprint(history.Faults))
			t.Attr("violations", fmt.Sprint(len(violations)))
			for _, v := range violations {
				t.Error(v)
			}
		})
	}
}

// A replacement waits for a frozen worker to be replaced too. It then starts while the other is still loading.
func TestTwoReplacementsStartTogether(t *testing.T) {
	for _, frozen := range []int{1, 2} {
		s := faults.Scenario{
			Nodes: 3, Supervisors: 3, Latency: 2 * time.Millisecond,
			Rounds: [][]faults.Fault{{
				{At: 2 * time.Second, For: 10 * time.Second, Kind: faults.FreezeWorker, Which: frozen},
				{At: 7 * time.Second, Kind: faults.KillWorker},
			}},
			Job: faults.Job{Workers: 3, Slots: 1, Recovery: topology.Continue, Timing: topology.Leased, Epoch: time.Second, Pipelines: []faults.Pipeline{{
				Name: "a", Aggregate: faults.Totals, Tasks: 2, Sink: faults.Sink{Tasks: 1, Shadow: 100},
				Source: faults.Source{Tasks: 1, Burst: 4, Period: time.Second / 2, Resumes: true},
				Stages: []faults.Stage{{Shape: faults.Single, Grouping: faults.Shuffle, Tasks: 1}},
			}}},
		}
		assert.Empty(t, faults.Check(s.Job, faults.Run(t, s, io.Discard)))
	}
}
