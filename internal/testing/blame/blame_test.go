package blame_test

import (
	"flag"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/testing/blame"
)

var (
	seed    = flag.Uint64("seed", 0, "run the scenario of this `seed` in place of the usual ones")
	verbose = flag.Bool("log", false, "print what the daemons and workers log")
)

// The usual seeds are one for each cause. galebench blame reads the attributes.
func TestSeeds(t *testing.T) {
	seeds := []uint64{*seed}
	if *seed == 0 {
		seeds = nil
		for i := range blame.Causes {
			seeds = append(seeds, 1000+uint64(i))
		}
	}
	log := io.Discard
	if *verbose {
		log = os.Stdout
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := blame.Draw(seed)
			t.Attr("cause", string(s.Fault.Kind))
			r := blame.Run(t, s, log)
			if r.Steady() {
				t.Attr("steady", "1")
			}
			x, causes := r.Last(), ""
			for _, c := range x.Causes {
				causes += fmt.Sprintf("%6d  %s\n", c.Missed, c.Text)
			}
			assert.True(t, r.Right(), "%v  worker %d runs %v\n%s%s\ngo test ./internal/testing/blame -seed %d",
				s, r.Worker, r.Components, causes, x.Text(1, time.Time{}), seed)
		})
	}
}
