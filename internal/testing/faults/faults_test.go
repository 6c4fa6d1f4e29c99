package faults_test

import (
	"flag"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/gale-stream/gale/internal/testing/faults"
)

var (
	seed    = flag.Uint64("seed", 0, "run the scenario of this `seed` in place of the usual ones")
	verbose = flag.Bool("log", false, "print the faults, and what the daemons and workers log")
)

func TestSeeds(t *testing.T) {
	seeds := []uint64{1, 2, 3}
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
