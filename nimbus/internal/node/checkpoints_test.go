package node

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/store"
)

func TestWorkersStoreChunksWhichAreSweptOnceNothingCanNeedThem(t *testing.T) {
	simulated(t, func(t rig) {
		d := startAll(t, Config{Dir: t.TempDir()})[0]
		conn := connect(t, d.File())
		submit(t, conn, control.Program{Binary: upload(t, conn).digest})
		live, err := control.Client{Conn: conn, Patient: true}.Status(bounded(t), "job")
		require.NoError(t, err)

		put := func(id control.ID) (store.Remote, checkpoint.Ref) {
			file, err := d.File().ForWorker(string(id))
			require.NoError(t, err)
			remote := store.Remote{Conn: connect(t, file), Submission: id, Log: slog.Default()}
			ref, err := remote.Put(bounded(t), 1, []byte(id))
			require.NoError(t, err)
			return remote, ref
		}
		remote, uncommitted := put(live.ID)
		_, stray := put("forgotten")

		var unneeded map[checkpoint.Ref]bool
		for range 2 {
			chunk, err := remote.Get(bounded(t), stray)
			require.NoError(t, err, "it outlasts the first look")
			assert.Equal(t, "forgotten", string(chunk))
			unneeded, err = d.sweepChunks(t.Context(), unneeded)
			require.NoError(t, err)
		}
		_, err = remote.Get(bounded(t), stray)
		require.ErrorIs(t, err, checkpoint.ErrMissing)
		_, err = remote.Get(bounded(t), uncommitted)
		assert.NoError(t, err)
	})
}
