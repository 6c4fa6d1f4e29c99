package faults_test

import (
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/testing/faults"
)

var (
	seed    = flag.Uint64("seed", 0, "run the scenario of this `seed` in place of the usual ones")
	verbose = flag.Bool("log", false, "print the faults, and what the daemons and workers log")
)

var usualSeeds = []uint64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 319}

func TestTheUsualSeedsDrawEveryFeatureAndFault(t *testing.T) {
	kinds, shapes, groupings, aggregates := map[faults.Kind]bool{}, map[faults.Shape]bool{}, map[faults.Grouping]bool{}, map[faults.Aggregate]bool{}
	for _, seed := range usualSeeds {
		s := faults.Draw(seed)
		for _, f := range slices.Concat(s.Rounds...) {
			kinds[f.Kind] = true
		}
		for _, p := range s.Job.Pipelines {
			aggregates[p.Aggregate] = true
			for _, stage := range p.Stages {
				shapes[stage.Shape], groupings[stage.Grouping] = true, true
			}
		}
	}
	assert.Len(t, kinds, 20)
	assert.Len(t, shapes, 5)
	assert.Len(t, groupings, 8)
	assert.Len(t, aggregates, 4)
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
