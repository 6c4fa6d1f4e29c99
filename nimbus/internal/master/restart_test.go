package master

import (
	"math"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/testing/bubble"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// compact takes a snapshot, and leaves nothing in the log.
func (r *rig) compact() {
	conf := r.raft.ReloadableConfig()
	conf.TrailingLogs = 0
	require.NoError(r.t, r.raft.ReloadConfig(conf))
	require.NoError(r.t, r.raft.Snapshot().Error())
	last, err := r.store.LastIndex()
	require.NoError(r.t, err)
	require.Zero(r.t, last)
}

func TestRestart(t *testing.T) {
	for name, before := range map[string]func(*rig){"from the log": func(*rig) {}, "from a snapshot": (*rig).compact} {
		t.Run(name, func(t *testing.T) {
			bubble.Test(t, func(t *testing.T) {
				r := start(t)
				orders := r.run()
				before(r)
				require.NoError(t, r.Close())

				r.open(r.cfg)
				assert.Equal(t, orders, r.orders.Next(), "a healthy worker is to stay as it is")
				r.report(control.Done, 1)
				assert.Equal(t, control.Conclude, r.goals.Next().Goal)
				r.report(control.Concluded, 2)
				ended := r.end()
				assert.EqualValues(t, 2, ended.Stats.Ledger.Emitted)
				require.NoError(t, r.Close())

				r.open(r.cfg)
				assert.Equal(t, ended, r.end())
			})
		})
	}
}

const newer = `{"format": 2}`

func TestNewerCommandIsRefused(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		_ = r.raft.Apply([]byte(newer), 0).Error() // the node may stop before it answers
		<-r.Done()
		require.ErrorIs(t, r.Close(), state.ErrNewerFormat)

		_, err := Start(r.cfg)
		require.ErrorIs(t, err, state.ErrNewerFormat)
		assert.ErrorContains(t, err, "of the raft log cannot be read: its format is 2")
	})
}

func TestNewerSnapshotIsRefused(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		r.run()
		r.compact() // raft must not fall back on this one
		require.NoError(t, r.Close())

		snapshots, err := raft.NewFileSnapshotStore(r.cfg.Dir, keptSnapshots, t.Output())
		require.NoError(t, err)
		_, transport := raft.NewInmemTransport(singleNodeID)
		sink, err := snapshots.Create(raft.SnapshotVersionMax, math.MaxInt32, math.MaxInt32, raft.Configuration{}, 1, transport)
		require.NoError(t, err)
		require.NoError(t, snapshot(newer).Persist(sink))

		_, err = Start(r.cfg)
		require.ErrorIs(t, err, state.ErrNewerFormat)
		assert.ErrorContains(t, err, "the raft snapshot cannot be read: its format is 2")
	})
}

func TestFolderServesOneNode(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		_, err := Start(r.cfg)
		assert.EqualError(t, err, "starting nimbus in "+r.cfg.Dir+": another nimbus is using it")
	})
}
