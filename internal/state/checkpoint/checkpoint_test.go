package checkpoint_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/stored"
)

func TestWorkersAgreeOnTheLatestEpochThatAllHave(t *testing.T) {
	saves := func(epochs ...uint64) (all []checkpoint.Save) {
		for _, e := range epochs {
			all = append(all, checkpoint.Save{Epoch: e})
		}
		return all
	}
	ended := func(epoch uint64) []checkpoint.Save { return []checkpoint.Save{{Epoch: epoch, Last: true}} }
	for name, c := range map[string]struct {
		workers     [][]checkpoint.Save
		after, want uint64
	}{
		"one is behind":       {[][]checkpoint.Save{saves(3, 4, 5), saves(3, 4)}, 2, 4},
		"one has skipped":     {[][]checkpoint.Save{saves(2, 3, 4, 5), saves(2, 4, 8)}, 1, 4},
		"none in common":      {[][]checkpoint.Save{saves(3), saves(4)}, 0, 0},
		"nothing new":         {[][]checkpoint.Save{saves(3), saves(3)}, 3, 0},
		"one has none":        {[][]checkpoint.Save{saves(3), nil}, 0, 0},
		"one has ended":       {[][]checkpoint.Save{ended(2), saves(6, 7)}, 5, 7},
		"it ends after those": {[][]checkpoint.Save{ended(9), saves(6, 7)}, 5, 0},
		"all have ended":      {[][]checkpoint.Save{ended(9), ended(4)}, 5, 9},
	} {
		r, _, ok := checkpoint.Agree(c.workers, c.after)
		assert.Equal(t, c.want, r.Epoch, name)
		assert.Equal(t, c.want > 0, ok, name)
	}
}

func TestAnObjectIsCheckedChunkByChunk(t *testing.T) {
	store, data := new(rig.Store), bytes.Repeat([]byte("abc"), checkpoint.MaxChunk)
	o, err := checkpoint.Write(t.Context(), store, 7, data)
	require.NoError(t, err)
	require.Len(t, o, 3)
	again, err := checkpoint.Read(t.Context(), store, o)
	require.NoError(t, err)
	assert.Equal(t, data, again)

	chunk, err := store.Get(t.Context(), o[2])
	require.NoError(t, err)
	chunk[100] ^= 1
	again, err = checkpoint.Read(t.Context(), store, o)
	require.ErrorContains(t, err, "does not match its SHA-256")
	assert.Nil(t, again)

	_, err = checkpoint.Read(t.Context(), new(rig.Store), o)
	require.ErrorIs(t, err, checkpoint.ErrMissing)
	_, err = checkpoint.Read(t.Context(), store, checkpoint.Object{"../secret"})
	assert.ErrorContains(t, err, "is not the name of a part")
}

func TestANewerFormatIsRefused(t *testing.T) {
	store := new(rig.Store)
	data, err := stored.Encode(&struct{ Format, Pieces int }{checkpoint.Format + 1, 1})
	require.NoError(t, err)
	o, err := checkpoint.Write(t.Context(), store, 1, data)
	require.NoError(t, err)
	_, err = (&checkpoint.Record{Indexes: []checkpoint.Object{o}}).Pieces(t.Context(), store)
	assert.ErrorContains(t, err, "build it with a newer Gale")
}
