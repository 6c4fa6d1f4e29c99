package pebblestate

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/disk"
	"github.com/gale-stream/gale/internal/state/keyed"
	"github.com/gale-stream/gale/internal/state/keyhash"
)

// BenchmarkFollow times the whole load of a million keys, and then that of a last epoch in which a thousand have
// changed. Each round begins with an empty disk, so give -benchtime 3x.
func BenchmarkFollow(b *testing.B) {
	const keys, changed = 1_000_000, 1000
	kind, err := keyed.For[int, int]()
	require.NoError(b, err)
	chunks, old, session := new(rig.Store), keyed.NewStore(kind, keyed.Config{End: keyhash.Groups, Saved: true}), new(keyed.Session)
	session.Bind(old, new(int32), func() int { return 0 })
	values := keyed.NewState[int, int](old, session).Values()
	save := func(epoch uint64, step int) *keyed.Source {
		for key := 0; key < keys; key += step {
			values.Set(key, int(epoch))
		}
		old.Confirm()
		from := &keyed.Source{Store: chunks, Piece: new(checkpoint.Piece), Epoch: epoch}
		require.NoError(b, old.Cut(epoch, step > 1)(b.Context(), chunks, from.Piece))
		return from
	}
	before, last := save(1, 1), save(2, keys/changed)
	backend := (*disk.Sealed)(New(Config{Dir: b.TempDir()})).Backend()
	for name, followed := range map[string]*keyed.Source{"whole": {Piece: new(checkpoint.Piece)}, "followed": before} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				s := keyed.NewStore(kind, keyed.Config{End: keyhash.Groups, Saved: true, Disk: backend})
				require.NoError(b, s.Open())
				require.NoError(b, s.Follow(b.Context(), followed))
				b.StartTimer()
				require.NoError(b, s.Follow(b.Context(), last))
				b.StopTimer()
				require.Equal(b, keys, s.Len())
				require.NoError(b, s.Close())
				b.StartTimer()
			}
		})
	}
}
