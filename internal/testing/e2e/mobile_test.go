//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/outcome"
)

// Each row has a cell of its own, and 1 of each activity. So the rankings show which rows are in an
// answer, and how often.
const (
	mobileRows = 10_000
	mobileRate = 2000
)

type mobileAnswer struct {
	Level    float64
	Outcomes outcome.Ledger
	Overall  struct {
		Top map[string][]struct {
			Cell  int
			Value float64
		}
	}
}

// whole returns the number of rows that are in the answer with all their activities, none of which
// may be there twice.
func (a mobileAnswer) whole(t testing.TB) (rows int) {
	activities := map[int]int{}
	for activity, top := range a.Overall.Top {
		for _, place := range top {
			require.Equal(t, 1.0, place.Value, "the %s of row %d", activity, place.Cell)
			if activities[place.Cell]++; activities[place.Cell] == 3 {
				rows++
			}
		}
	}
	return rows
}

func TestMobileLosesEachWorkerInTurn(test *testing.T) {
	t := onThisMachine(test)
	c, _ := startDev(t, t.TempDir(), "--slots", "4")
	var rows strings.Builder
	for row := range mobileRows {
		fmt.Fprintf(&rows, "2013-11-0%d,%d,39,1,,1,,1\n", 1+row%3, row)
	}
	file := fileWith(t, t.TempDir(), "rows.csv", rows.String())

	killedMidway := func(c cluster, name string, worker int, args ...string) (mobileAnswer, program.Result) {
		// The input is paced by the clock, so on a busy machine it may end first. Then it is read more slowly.
		for rate := mobileRate; ; rate /= 2 {
			name := fmt.Sprint(name, "-", rate)
			submit := c.t.start(c.command("mobile", append([]string{
				"submit", "--wait", "--json", "--name", name, file, "--deadline=0", fmt.Sprint("--rate=", rate), fmt.Sprint("--top=", mobileRows),
			}, args...)...))
			s := c.awaitTopology(name, "is past its first epoch", func(s *nimbus.Status) bool { return s.Outcomes.Complete > 1.2*mobileRate })
			if pid := s.Workers[worker].PID; s.Outcomes.Emitted <= mobileRows-mobileRate && pid > 1 {
				_ = syscall.Kill(pid, syscall.SIGKILL) // the restarts show whether it was still there
			}
			r := submit.Wait()
			if fromJSON[struct{ Topologies []struct{ Restarts int } }](c.t, c.gale("status", name, "--json")).Topologies[0].Restarts > 0 {
				require.NotEmpty(c.t, r.Stdout, r.Stderr)
				return fromJSON[mobileAnswer](c.t, r.Stdout), r
			}
			require.Greater(c.t, rate, mobileRate/8, "no worker was killed in time")
		}
	}
	for worker := range 2 {
		c.each(test, fmt.Sprint("rewind ", worker), func(t testbed, c cluster) {
			answer, r := killedMidway(c, fmt.Sprint("rewind-", worker), worker, "--recovery=rewind", "--guarantee=100")
			assert.Zero(t, r.Status, r.Stderr)
			assert.Equal(t, mobileRows, answer.whole(t))
			assert.Equal(t, 1.0, answer.Level)
			assert.Equal(t, outcome.Ledger{Emitted: mobileRows, Complete: mobileRows}, answer.Outcomes)
		})
		c.each(test, fmt.Sprint("continue ", worker), func(t testbed, c cluster) {
			answer, r := killedMidway(c, fmt.Sprint("continue-", worker), worker, "--guarantee=0")
			share := float64(answer.whole(t)) / mobileRows
			t.Logf("level %v, share %v, status %d, %+v\n%s", answer.Level, share, r.Status, answer.Outcomes, r.Stderr)
			assert.Positive(t, share)
			assert.LessOrEqual(t, answer.Level, share+1e-12)
		})
	}
}
