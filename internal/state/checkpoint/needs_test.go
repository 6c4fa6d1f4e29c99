package checkpoint_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// shelf is a store that several writers share.
type shelf map[checkpoint.Ref][]byte

func (s shelf) Get(_ context.Context, ref checkpoint.Ref) ([]byte, error) {
	if chunk, ok := s[ref]; ok {
		return chunk, nil
	}
	return nil, checkpoint.ErrMissing
}

func (shelf) Put(context.Context, uint64, []byte) (checkpoint.Ref, error) { panic("it is only read") }

func (s shelf) put(writer string, epoch uint64, chunk []byte) checkpoint.Ref {
	ref := checkpoint.NewRef(writer, epoch, chunk)
	s[ref] = chunk
	return ref
}

func (s shelf) record(t *testing.T, writer string, epoch uint64, layers ...checkpoint.Ref) checkpoint.Record {
	index, err := checkpoint.EncodeIndex([]checkpoint.Piece{{Layers: []checkpoint.Layer{{Object: layers}}}})
	require.NoError(t, err)
	return checkpoint.Record{Epoch: epoch, Indexes: []checkpoint.Object{{s.put(writer, epoch, index)}}}
}

func TestADamagedCheckpointKeepsOnlyWhatItMayNeed(t *testing.T) {
	s := shelf{}
	inherited, own := s.put("forebear", 1, nil), s.put("hurt", 4, nil)
	used, spent := s.put("sound", 2, nil), s.put("sound", 1, nil)
	early, late := s.put("forgotten", 5, nil), s.put("forgotten", 6, nil)
	records := []checkpoint.Record{s.record(t, "hurt", 5, inherited, own), s.record(t, "sound", 3, used), {}}
	check := func(n checkpoint.Needs, want map[checkpoint.Ref]bool) {
		t.Helper()
		for ref, needed := range want {
			assert.Equal(t, needed, n.Has(ref), ref)
		}
	}

	needs, err := checkpoint.NeedsOf(t.Context(), s, records)
	require.NoError(t, err)
	check(needs, map[checkpoint.Ref]bool{inherited: true, own: true, used: true, spent: false, early: false, late: false})

	delete(s, records[0].Indexes[0][0])
	needs, err = checkpoint.NeedsOf(t.Context(), s, records)
	require.ErrorIs(t, err, checkpoint.ErrMissing)
	check(needs, map[checkpoint.Ref]bool{inherited: true, own: true, used: true, spent: false, early: true, late: false})

	// A version that stands by has taken over an older checkpoint of the same writer.
	needs, _ = checkpoint.NeedsOf(t.Context(), s, append(records, s.record(t, "hurt", 7)))
	check(needs, map[checkpoint.Ref]bool{own: true, spent: false})
}
