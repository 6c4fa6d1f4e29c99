package core

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/state"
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
			m.program = control.Succession{Able: seed%5 > 0, Holds: seed%5 > 1, Overlaps: seed%5 > 3}
			s := play(t, m, seed)
			replica := state.New()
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
	elsewhere := []string{state.KindOf(state.Forget{}), state.KindOf(state.ClearLosses{}), state.KindOf(state.RecordRates{}), state.KindOf(state.BeginTrial{}), state.KindOf(state.EndTrial{}), state.KindOf(state.Move{})}
	elsewhere = append(elsewhere, state.KindOf(state.Pardon{}), state.KindOf(state.MoveTo{}))
	// These do not come from Next. The tests of the history have them.
	elsewhere = append(elsewhere, state.KindOf(state.RecordPoints{}), state.KindOf(state.RecordTotals{}), state.KindOf(state.Lead{}), state.KindOf(state.SetOutage{}))
	for _, kind := range state.Kinds() {
		assert.True(t, kinds[kind] > 0 || slices.Contains(elsewhere, kind), "no run came to %s", kind)
	}
}

func TestAThousandSupervisorsAndTenThousandTasks(t *testing.T) {
	t.Parallel()
	m := mix{supervisors: 1000, topologies: 200, workers: 5, tasks: 50, rounds: 50, requests: 4, fault: 0.001, failOver: 0.002}
	s := play(t, m, 1)
	for i := range m.topologies { // in place of those that were killed, or failed to start
		if name := fmt.Sprint("job", i); !s.state.Named(name).Live() {
			s.submit(name, false)
		}
	}
	for range 3 {
		s.round()
	}
	require.Empty(t, s.unsettled(s.round()))
	tasks := 0
	for _, topology := range s.state.Topologies {
		if topology.Live() {
			tasks += len(topology.Placement)
		}
	}
	assert.Equal(t, 10_000, tasks)
	for _, kind := range []string{"fail-over", "leave", "vacate", "turn", "retire"} {
		assert.Positive(t, s.kinds[kind], kind)
	}
}

func TestCommandsCheckAgain(t *testing.T) {
	a := control.Host{Name: "a"}
	s := state.New()
	for _, c := range []state.Command{state.Join{Offer: state.Offer{Host: a, Slots: 1}}, state.Submit{Submission: submission("x", 1, 1)}, state.Submit{Submission: submission("y", 1, 1)}} {
		require.True(t, s.Apply(c))
	}
	assign := func(id control.ID, after uint64, host control.Host) bool {
		return s.Apply(state.Assign{Step: state.Step{ID: id, Generation: after}, Hosts: []control.Host{host}})
	}
	assert.False(t, s.Apply(state.Submit{Submission: submission("x_2", 1, 1)}), "the name is in use")
	assert.False(t, assign("x", 1, a), "not the next generation")
	assert.False(t, assign("x", 0, control.Host{Name: "a", Boot: 1}), "another host")
	assert.True(t, assign("x", 0, a))
	assert.False(t, assign("y", 0, a), "the slot is taken")
	assert.False(t, s.Apply(state.Start{Step: state.Step{ID: "x"}}), "an older generation")
	assert.False(t, s.Apply(state.End{Step: state.Step{ID: "x"}}), "an older generation")
	assert.False(t, s.Apply(state.Forget{ID: "x"}), "it is live")
}
