package checkpoint_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/perfguard"
)

// storedPiece is what testdata/format1/index.cbor holds. That file is never rewritten: it stands for
// what is on users' disks.
var storedPiece = checkpoint.Piece{
	Component: "all", Task: 1, Finished: true,
	Positions: map[string]checkpoint.Position{"p": {Offset: 2, Epoch: 3}},
	Roots:     4,
	Layers:    []checkpoint.Layer{{Object: checkpoint.Object{"layer"}, First: 5, End: 6}},
	Watermark: time.Date(2013, 11, 1, 0, 0, 7, 8, time.UTC),
	Horizon:   time.Date(2013, 11, 1, 0, 0, 9, 10, time.UTC),
	Lost:      perfguard.Span{First: 11, Last: 12},
	Held: []checkpoint.Held{{
		Writer: "w", Epoch: 13, Last: true, Resumes: true, Results: checkpoint.Object{"results"},
		Watermark: time.Date(2013, 11, 1, 0, 0, 1, 2, time.UTC),
		Horizon:   time.Date(2013, 11, 1, 0, 0, 3, 4, time.UTC),
	}},
	History: &perfguard.History{
		Last:   14,
		Recent: []perfguard.Tally{{Roots: 15, Shortfall: 0.25, Uncounted: true}},
		Older:  perfguard.Tally{Roots: 16, Shortfall: 0.5, Uncounted: true},
	},
}

// storedPiece2 is what testdata/format2/index.cbor holds, which is never rewritten either.
func storedPiece2() checkpoint.Piece {
	p, history := storedPiece, *storedPiece.History
	p.Positions = map[string]checkpoint.Position{"p": {Offset: 2, Epoch: 3, Note: "note\xff"}}
	p.Window, p.Unticked, p.Recalled = "windows", 17, true
	p.Held = slices.Clone(p.Held)
	p.Held[0].Missing = 0.125
	history.Forfeit, history.Use = 1.5, perfguard.Reaches|perfguard.Changes
	p.History, p.Histories = nil, map[string]perfguard.History{"first": history, "second": {Last: 14}}
	return p
}

func pieceIn(t *testing.T, format string) *checkpoint.Piece {
	data, err := os.ReadFile("testdata/" + format + "/index.cbor")
	require.NoError(t, err)
	store := new(rig.Store)
	index, err := checkpoint.Write(t.Context(), store, 1, data)
	require.NoError(t, err)
	got, err := (&checkpoint.Record{Indexes: []checkpoint.Object{index}}).Pieces(t.Context(), store)
	require.NoError(t, err)
	require.Len(t, got, 1)
	require.Len(t, got["all"], 1)
	return &got["all"][0]
}

func TestAStoredIndexOpensWhole(t *testing.T) {
	assert.Equal(t, storedPiece, *pieceIn(t, "format1"))
	assert.Equal(t, storedPiece2(), *pieceIn(t, "format2"))
}

func TestTheOneHistoryOfFormat1IsThatOfEverySpout(t *testing.T) {
	older, newer := pieceIn(t, "format1"), pieceIn(t, "format2")
	for _, spout := range []string{"first", "second"} {
		h, ok := older.HistoryOf(spout)
		assert.True(t, ok)
		assert.Equal(t, *storedPiece.History, h)
		h, ok = newer.HistoryOf(spout)
		assert.True(t, ok)
		assert.Equal(t, storedPiece2().Histories[spout], h)
	}
	_, ok := newer.HistoryOf("new")
	assert.False(t, ok)
}
