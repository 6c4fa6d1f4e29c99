package lineage_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/spec"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/internal/wire"
)

// Tuples split at random, and end in any order.
func TestARootFinishesWithItsLastTupleAtItsLowestLevel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var roots lineage.Roots[int]
		n := rapid.IntRange(1, 5).Draw(t, "roots")
		flying := slices.Clone(roots.Admit(new(lineage.Cohort), make([]int, n)))
		split, lowest := lineage.NewSplit(rapid.Uint64().Draw(t, "seed")), slices.Repeat([]float64{1}, n)
		for splits := 0; len(flying) > 0; splits++ {
			flying = rapid.Permutation(flying).Draw(t, "order")
			taken := rapid.IntRange(1, len(flying)).Draw(t, "parents")
			parents := slices.Clone(flying[:taken])
			split.Begin(new(wire.Terms), 1, parents)
			if splits < 8 {
				split.Assign(rapid.SliceOfN(rapid.Int32Range(0, int32(taken-1)), 0, 6).Draw(t, "children"), 0)
			}
			ending := slices.Clone(split.Childless())
			flying = slices.Concat(flying[taken:], split.Children(1))
			for i, ticket := range ending {
				level := rapid.SampledFrom([]float64{1, 0.9, 0.5}).Draw(t, "level")
				lowest[ticket.Seq] = min(lowest[ticket.Seq], level)
				got, finished := roots.Ack(roots.CohortOf(ticket.Seq), ticket, level)
				others := slices.ContainsFunc(slices.Concat(flying, ending[i+1:]), func(other wire.Ticket) bool { return other.Seq == ticket.Seq })
				require.Equal(t, !others, finished)
				require.Equal(t, lowest[ticket.Seq], got)
			}
		}
	})
}

func TestARaceNeedsOneBranchAndAJoinAll(t *testing.T) {
	succeed := func(f *lineage.Fork, branch uint8, level float64) bool {
		return f.Ack(&wire.Header{Ticket: wire.Ticket{Token: wire.FullToken}, Terms: wire.Terms{Branch: branch, Level: level}})
	}
	forked := &wire.Header{Terms: wire.Terms{Level: 1, Hard: true, Deadline: 100}}

	race := lineage.NewFork(forked, spec.Race, 3)
	assert.False(t, race.Miss(0, wire.Trail{}, 10))
	assert.False(t, race.Awaits(0))
	assert.True(t, succeed(&race, 1, 0.8))
	assert.Equal(t, 0.8, race.Header.Level)
	assert.True(t, race.Running(), "the third is left to cancel")

	overdue := lineage.NewFork(forked, spec.Race, 2)
	assert.True(t, overdue.Miss(0, wire.Trail{}, 100))

	join := lineage.NewFork(forked, spec.Join, 2)
	assert.False(t, succeed(&join, 1, 0.7))
	assert.True(t, succeed(&join, 0, 0.9))
	assert.Equal(t, 0.7, join.Header.Level)

	broken := lineage.NewFork(forked, spec.Join, 2)
	assert.True(t, broken.Miss(1, wire.Trail{}, 10))
}
