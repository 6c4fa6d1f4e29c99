//go:build unix

package e2e

import (
	"encoding/json"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/nimbus"
)

// poolStatus is the part of gale status NAME --json that is about a pool.
type poolStatus struct {
	Topologies []struct {
		Applications []struct {
			Name, State string
			Outcomes    struct{ Complete int }
		}
		Components []struct {
			Name  string
			Calls int
		}
	}
}

func TestMappingsAndPausesOfAPoolOutlastItsWorkers(t *testing.T) {
	simulated(t, func(t *simulation) {
		c, _ := startDev(t, t.TempDir(), "--slots", "1")
		succeed(t, c.command("ranks", "submit", "--slots", "1"))
		running := c.awaitFlow("ranks")
		status := func() (s poolStatus) {
			require.NoError(t, json.Unmarshal([]byte(c.gale("status", "ranks", "--json")), &s))
			return s
		}
		urgentCalls := func() int { return status().Topologies[0].Components[2].Calls }
		require.Equal(t, "a.urgent", status().Topologies[0].Components[2].Name)
		assert.Zero(t, urgentCalls())

		assert.Contains(t, run(t, c.command("gale", "priority", "ranks", "fire=1")).Stderr, "choose one of --spout a.texts --mapping text")
		assert.Contains(t, run(t, c.command("gale", "priority", "ranks", "--spout", "a.texts", "--remove", "typo")).Stderr, `has no key "typo"`)
		assert.Regexp(t, `a.texts +text +words +"Gas Leak" +7\n$`, c.gale("priority", "ranks", "--spout", "a.texts", "Gas Leak=7", "--remove", "FIRE"))
		program.Await(t, "the new keyword is in use", func() bool { return urgentCalls() > 0 })
		assert.Equal(t, "b in ranks is paused\n", c.gale("pause", "ranks", "--application", "b"))

		for _, pid := range workerPIDs(running) {
			t.signalWorker(pid, syscall.SIGKILL)
		}
		c.awaitTopology("ranks", "running again", func(s *nimbus.Status) bool {
			return s.State == "running" && len(workerPIDs(s)) == 2 && workerPIDs(s)[0] != workerPIDs(running)[0] && workerPIDs(s)[1] != workerPIDs(running)[1]
		})
		before, calls := status().Topologies[0].Applications, urgentCalls()
		program.Await(t, "the new workers use it too", func() bool { return urgentCalls() > calls+50 })
		after := status().Topologies[0].Applications
		assert.Equal(t, []string{"running", "paused"}, []string{after[0].State, after[1].State})
		assert.Equal(t, before[1].Outcomes, after[1].Outcomes)
		assert.Regexp(t, `\nb +paused `, c.gale("status", "ranks"))

		c.gale("resume", "ranks", "--application", "b")
		program.Await(t, "b goes on", func() bool {
			return status().Topologies[0].Applications[1].Outcomes.Complete > after[1].Outcomes.Complete
		})
	})
}
