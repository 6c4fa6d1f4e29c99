package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/outcome"
)

func TestALiveTopologyExploresButLeavesAClassThatMissesItsDeadline(t *testing.T) {
	explore := func(moves control.Moves) (missing time.Duration) {
		f, sub := newSimulation(t, "cpu", "old"), pipeline("job", 1)
		f.offered, sub.Steering.Moves = 20, moves
		source := &sub.Spec.Components[0].Source
		source.Live, source.Deadline, source.Guarantee = true, 20*time.Millisecond, 0.9
		// This counts until nimbus decides to leave. The next workers then take their time to open.
		f.edit = func(t *state.Topology, r *control.Report) {
			roots := outcome.Ledger{Complete: r.Stats.Ledger.Emitted}
			if t.Stage == state.Running && !t.MakingWay && t.Workers[0].Class == "old" {
				roots, missing = outcome.Ledger{Expired: roots.Complete}, missing+control.Period
			}
			r.Stats.Components = []stats.Component{{Roots: stats.Roots{Ledger: roots}}}
		}
		f.submit(sub)
		f.run(time.Minute)
		assert.Len(t, f.status().Rates, 6, moves)
		assert.True(t, f.status().Settled, moves)
		assert.Equal(t, "cpu", f.job().Workers[0].Class, moves)
		return missing
	}
	assert.LessOrEqual(t, explore(control.MovesAuto), 2*control.Period)
	assert.Greater(t, explore(control.MovesExplore), 2*time.Second, "it was asked to measure in full")
}
