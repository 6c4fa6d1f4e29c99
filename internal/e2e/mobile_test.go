//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/perfguard"
)

// Each row has a cell of its own, and 1 of each activity. So the rankings show which rows are in an
// answer, and how often.
const (
	mobileRows = 10_000
	mobileRate = 2000
)

type mobileAnswer struct {
	Level    float64
	Outcomes perfguard.Ledger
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

func TestMobileLosesEachWorkerInTurn(t *testing.T) {
	t.Parallel()
	c, _ := startDev(t, t.TempDir(), "--slots", "4")
	var rows strings.Builder
	for row := range mobileRows {
		fmt.Fprintf(&rows, "2013-11-0%d,%d,39,1,,1,,1\n", 1+row%3, row)
	}
	file := fileWith(t, t.TempDir(), "rows.csv", rows.String())

	killedMidway := func(c cluster, name string, worker int, args ...string) (mobileAnswer, result) {
		submit := start(c.t, c.command("mobile", append([]string{
			"submit", "--wait", "--json", "--name", name, file, "--deadline=0", fmt.Sprint("--rate=", mobileRate), fmt.Sprint("--top=", mobileRows),
		}, args...)...))
		s := c.awaitTopology(name, "is past its first epoch", func(s topologyStatus) bool { return s.Outcomes.Complete > 1.2*mobileRate })
		if s.Outcomes.Emitted > mobileRows-mobileRate {
			c.t.Skip("the machine stalled until it was too late to kill a worker midway")
		}
		signalWorker(c.t, s.Workers[worker].PID, syscall.SIGKILL)
		r := submit.wait()
		restarts := fromJSON[struct{ Topologies []struct{ Restarts int } }](c.t, c.gale("status", name, "--json")).Topologies[0].Restarts
		require.Positive(c.t, restarts)
		require.NotEmpty(c.t, r.stdout, r.stderr)
		return fromJSON[mobileAnswer](c.t, r.stdout), r
	}
	for worker := range 2 {
		c.each(t, fmt.Sprint("rewind ", worker), func(t *testing.T, c cluster) {
			answer, r := killedMidway(c, fmt.Sprint("rewind-", worker), worker, "--recovery=rewind", "--guarantee=100")
			assert.Zero(t, r.status, r.stderr)
			assert.Equal(t, mobileRows, answer.whole(t))
			assert.Equal(t, 1.0, answer.Level)
			assert.Equal(t, perfguard.Ledger{Emitted: mobileRows, Complete: mobileRows}, answer.Outcomes)
		})
		c.each(t, fmt.Sprint("continue ", worker), func(t *testing.T, c cluster) {
			answer, r := killedMidway(c, fmt.Sprint("continue-", worker), worker, "--guarantee=0")
			share := float64(answer.whole(t)) / mobileRows
			t.Logf("level %v, share %v, status %d, %+v\n%s", answer.Level, share, r.status, answer.Outcomes, r.stderr)
			assert.Positive(t, share)
			assert.LessOrEqual(t, answer.Level, share+1e-12)
		})
	}
}
