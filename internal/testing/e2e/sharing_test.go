//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/testing/program"
)

func TestATopologyGivesUpSlotsAndKeepsItsState(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b")
		succeed(t, f.tally("--movable"))
		f.commits()
		f.submit("newcomer", "--workers", "1")
		f.awaitFlow("newcomer")
		assert.Len(t, f.commits().Workers, 1)
		assert.Contains(t, f.gale("status", "p"), "Its share of the slots is 1 worker of 1 slot. It asked for 2 workers")
		f.requireTally(0)
	})
}

func TestTheRebalanceThatIsAdvisedTakesEffect(t *testing.T) {
	simulated(t, func(t *simulation) {
		c, _ := startDev(t, t.TempDir(), "--classes", "slow-cpu", "--supervisors", "3", "--slots", "2")
		succeed(t, c.command("stages", "submit", "--workers", "1", "--slots", "2"))
		advise := func(args ...string) (a advisor.Advice) {
			program.Await(t, "there is a proposal", func() bool {
				require.NoError(t, json.Unmarshal([]byte(c.gale(append([]string{"advise", "stages", "--json"}, args...)...)), &a))
				return a.Proposal != nil && a.PerSecond > 0
			})
			return a
		}
		before := advise("--rate", "1").Proposal
		proposal := advise("--rate", fmt.Sprint(2*before.PerSecond)).Proposal
		require.Greater(t, proposal.Workers, before.Workers)

		c.gale(strings.Fields(proposal.Command)[1:]...)
		after := advise("--rate", "1").Proposal
		assert.Equal(t, proposal.Workers, after.Workers)
		assert.Equal(t, proposal.Parallelism, after.Parallelism)
		assert.Zero(t, c.awaitFlow("stages").Outcomes.Lost)
	})
}
