package core

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSmallClustersUnderManyFaults(t *testing.T) {
	t.Parallel()
	kinds := map[string]int{}
	for seed := range uint64(48) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := mix{supervisors: 6, topologies: 2, workers: 3, tasks: 4, rounds: 80, requests: 1, fault: 0.002 * float64(seed%8), failOver: 0.1}
			if m.movable = seed%3 == 0; m.movable {
				m.supervisors, m.topologies = 4, 3
			}
			s := play(t, m, seed)
			replica := NewState()
			for _, entry := range s.log {
				replica.Apply(s.decode(entry))
			}
			require.Equal(t, s.state, replica, "the log alone leads to another state")
			for kind, n := range s.kinds {
				kinds[kind] += n
			}
		})
	}
	// These take longer than a run, or need figures that its workers do not report.
	elsewhere := []string{Forget{}.kind(), Trust{}.kind(), Learn{}.kind(), Try{}.kind(), Settle{}.kind(), Move{}.kind()}
	for kind := range decoders {
		assert.True(t, kinds[kind] > 0 || slices.Contains(elsewhere, kind), "no run came to %s", kind)
	}
}

func TestAThousandSupervisorsAndTenThousandTasks(t *testing.T) {
	t.Parallel()
	m := mix{supervisors: 1000, topologies: 200, workers: 5, tasks: 50, rounds: 50, requests: 4, fault: 0.001, failOver: 0.002}
	s := play(t, m, 1)
	for i := range m.topologies { // in place of those that were killed, or failed to start
		if name := fmt.Sprint("job", i); !s.state.Named(name).live() {
			s.submit(name, false)
		}
	}
	for range 3 {
		s.round()
	}
	require.Empty(t, s.unsettled(s.round()))
	tasks := 0
	for _, topology := range s.state.Topologies {
		if topology.live() {
			tasks += len(topology.Placement)
		}
	}
	assert.Equal(t, 10_000, tasks)
	for _, kind := range []string{"fail-over", "leave", "vacate", "turn", "retire"} {
		assert.Positive(t, s.kinds[kind], kind)
	}
}
