//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/testing/program"
)

// The input of stages never runs out, so it takes all that it may.
func TestAutoscalingFromTheCommandLine(t *testing.T) {
	simulated(t, func(t *simulation) {
		c, _ := startDev(t, t.TempDir(), "--classes", "slow-cpu", "--supervisors", "2", "--slots", "4")
		succeed(t, c.command("stages", "submit", "--autoscale", "2-4"))
		program.Await(t, "it has grown to its bounds", func() bool {
			return strings.Contains(c.gale("status", "stages"), "It needs more than it can get: its slots are bounded at 4")
		})
		assert.Regexp(t, `within 2-4, and has made 1 change\.\n.*\n.* catch-up to 2 workers of 2 slots, features=\d`, c.gale("status", "stages"))
		assert.Contains(t, c.gale("status", "stages", "--json"), `"action": "catch-up"`)

		assert.Contains(t, run(t, c.command("gale", "rebalance", "stages", "--slots", "3")).Stderr, "is scaled within 2-4")
		assert.Contains(t, run(t, c.command("gale", "autoscale", "stages", "numbers=1-2")).Stderr, "since it is a spout")
		assert.Equal(t, exit.Usage, run(t, c.command("gale", "autoscale", "stages", "8")).Status)
		assert.Equal(t, exit.Usage, run(t, c.command("stages", "submit", "--autoscale", "parse=1-2")).Status)
		assert.Equal(t, "stages is scaled between 2 and 5 slots\n", c.gale("autoscale", "stages", "2-5,store=1-2"))
		assert.Equal(t, "stages keeps its size\n", c.gale("autoscale", "stages", "off"))

		c.gale("rebalance", "stages", "--slots", "3")
		status := c.awaitFlow("stages")
		assert.Equal(t, 3, status.Slots)
		assert.Zero(t, status.Outcomes.Lost)
	})
}
