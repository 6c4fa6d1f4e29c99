package lineage_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// naiveFork decides a fork from scratch, in whole numbers. Levels are in quarters, and the guarantee in sixteenths.
type naiveFork struct {
	kind              spec.Kind
	atLeast           int
	forked, guarantee int
	own               []int // by branch: a level, or one of the next two
	budgetHasEnded    bool
}

const running, lost = -1, -2

// level returns the level as a fraction, if each running branch did as given, and how many would have answered.
func (m *naiveFork) level(ifRunning int) (above, below, answers int) {
	sum, lowest := 0, 4
	for _, own := range m.own {
		if own == running {
			own = ifRunning
		}
		if own >= 0 {
			sum, lowest, answers = sum+own, min(lowest, own), answers+1
		}
	}
	if m.kind == spec.Gather {
		return m.forked * sum, 16 * len(m.own), answers
	}
	return m.forked * lowest, 16, answers
}

func (m *naiveFork) enough(ifRunning int) bool {
	above, below, answers := m.level(ifRunning)
	switch m.kind {
	case spec.Race:
		return answers > 0
	case spec.Join:
		return answers == len(m.own)
	}
	return answers >= m.atLeast && 16*above >= m.guarantee*below
}

func (m *naiveFork) state() lineage.State {
	switch {
	case !m.enough(4):
		return lineage.Missed
	case m.enough(lost) && (m.kind == spec.Race || m.budgetHasEnded || !slices.Contains(m.own, running)):
		return lineage.Answered
	}
	return lineage.Open
}

// Branches end in two tuples each, or miss, in any order, and the budget ends at any time.
func TestAForkAgreesWithANaiveModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := 1 << rapid.IntRange(0, 3).Draw(t, "log of branches") // so that floats are exact
		m := naiveFork{
			kind:    rapid.SampledFrom([]spec.Kind{spec.Race, spec.Join, spec.Gather, spec.Gather}).Draw(t, "kind"),
			atLeast: rapid.IntRange(0, n).Draw(t, "at least"), forked: rapid.IntRange(1, 4).Draw(t, "forked level"),
			own: slices.Repeat([]int{running}, n),
		}
		m.guarantee = rapid.IntRange(0, 4*m.forked).Draw(t, "guarantee")
		forked := &wire.Header{Terms: wire.Terms{Level: float64(m.forked) / 4}}
		f := lineage.NewFork(forked, lineage.Quorum{Kind: m.kind, AtLeast: m.atLeast, Guarantee: float64(m.guarantee) / 16}, n)

		const budget = -1
		events, firstLevel := []int{budget}, map[int]int{}
		for i := range n {
			events = append(events, i, i)
		}
		state, lastMiss := lineage.Open, 0
		for _, i := range rapid.Permutation(events).Draw(t, "events") {
			if i != budget && m.own[i] != running {
				require.False(t, f.Awaits(i))
				continue
			}
			switch own := rapid.SampledFrom([]int{4, 4, 4, 4, 4, 3, 2, 0, lost}).Draw(t, "level"); {
			case i == budget:
				m.budgetHasEnded, state = true, f.Hurry()
			case own == lost:
				m.own[i], lastMiss = lost, i+1
				state = f.Miss(i, wire.Cause{Component: uint16(lastMiss)}, wire.Trail{}, 0)
			default:
				token := uint64(0xbeef)
				if first, second := firstLevel[i]; second {
					token, m.own[i] = token^wire.FullToken, min(first, own)
				}
				firstLevel[i] = own
				state = f.Ack(i, &wire.Header{Ticket: wire.Ticket{Token: token}, Terms: wire.Terms{Level: float64(m.forked*own) / 16}})
			}
			require.Equal(t, m.state(), state)
			if state != lineage.Open {
				break
			}
		}

		require.NotEqual(t, lineage.Open, state)
		require.Equal(t, slices.Contains(m.own, running), f.Running())
		if state == lineage.Missed {
			require.EqualValues(t, lastMiss, f.Cause.Component)
			return
		}
		above, below, _ := m.level(lost)
		require.Equal(t, float64(above)/float64(below), f.Header.Level)
		for i, own := range m.own {
			require.Equal(t, own >= 0, f.Answered(i))
		}
	})
}

func TestRoundingDoesNotCostAGatherItsGuarantee(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		forked, n := rapid.Float64Range(0.01, 1).Draw(t, "forked level"), rapid.IntRange(1, 50).Draw(t, "branches")
		level := forked * rapid.Float64Range(0.01, 1).Draw(t, "own level")
		f := lineage.NewFork(&wire.Header{Terms: wire.Terms{Level: forked}}, lineage.Quorum{Kind: spec.Gather, Guarantee: level}, n)
		var state lineage.State
		for i := range n {
			require.Equal(t, lineage.Open, state)
			state = f.Ack(i, &wire.Header{Ticket: wire.Ticket{Token: wire.FullToken}, Terms: wire.Terms{Level: level}})
		}
		require.Equal(t, lineage.Answered, state)
		require.Equal(t, level, f.Header.Level)
	})
}

func TestAForkMissesWithTheFirstBranchAfterItsHardDeadline(t *testing.T) {
	forked := &wire.Header{Terms: wire.Terms{Level: 1, Hard: true, Deadline: 100}}
	f := lineage.NewFork(forked, lineage.Quorum{Kind: spec.Race}, 3)
	assert.Equal(t, lineage.Open, f.Miss(0, wire.Cause{}, wire.Trail{}, 99))
	assert.Equal(t, lineage.Missed, f.Miss(1, wire.Cause{}, wire.Trail{}, 100))
}
