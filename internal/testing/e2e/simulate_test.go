//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQueueingFiguresAndCapture(t *testing.T) {
	simulated(t, func(t *simulation) {
		c, _ := startDev(t, t.TempDir())
		c.submit("p", "--work", "200us") // on the fake clock, calls would otherwise take no time
		c.awaitFlow("p")
		assert.Regexp(t, `(?s)Queueing +Model +Measured.*Roots in 2 s +Chance`, c.gale("status", "p", "--transient", "2s"))

		var status struct {
			Topologies [1]struct {
				Queueing  struct{ Utilisation float64 }
				Transient struct{ Ranges []struct{ Chance float64 } }
			}
		}
		require.NoError(t, json.Unmarshal([]byte(c.gale("status", "p", "--transient", "2s", "--json")), &status))
		assert.Positive(t, status.Topologies[0].Queueing.Utilisation)
		var total float64
		for _, r := range status.Topologies[0].Transient.Ranges {
			total += r.Chance
		}
		assert.InDelta(t, 1, total, 0.001)

		scenario := filepath.Join(t.TempDir(), "p.yaml")
		require.NoError(t, os.WriteFile(scenario, []byte(c.gale("capture", "p")), 0o600))
		assert.Contains(t, c.gale("simulate", scenario), "on time")
	})
}
