package recovery

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/perfguard"
)

func TestSkippingPastALossOfUnknownSizeSaysSo(t *testing.T) {
	for uncounted, want := range map[uint64]bool{0: false, 10: false, 11: true} {
		c := &Checkpoint{Skipped: map[PieceID]perfguard.Tally{}, Pieces: map[string][]checkpoint.Piece{
			"in":  {{Roots: 10}},
			"sum": {{Overtakers: []checkpoint.Overtaker{{Spout: "in", Roots: 15, Uncounted: uncounted}}}},
		}}
		c.skipOvertakers()
		assert.Equal(t, perfguard.Tally{Roots: 5, Shortfall: 5, Uncounted: want}, c.Skipped[PieceID{"in", 0}], "after %d records", uncounted)
	}
}
