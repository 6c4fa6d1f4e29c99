package lineage_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/engine/lineage"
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
