package node

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/roster"
)

func leaderOf(t rig, nodes []*Daemon) (i int) {
	await(t, "a node leads", func() bool {
		i = slices.IndexFunc(nodes, (*Daemon).leads)
		return i >= 0
	})
	return i
}

func TestGrowsFromOneAndOutlivesIt(t *testing.T) {
	simulated(t, func(t rig) {
		configs := plan(t, 3)
		alone := configs[0]
		alone.Peers = nil
		first := startAll(t, alone)[0]
		file := first.File()
		conn := connect(t, file)
		early := upload(t, conn)

		others := startAll(t, configs[1:]...)
		awaitWhole(t, conn, 3)
		await(t, "the lone store is gone", func() bool { return !exists(filepath.Join(alone.Dir, loneDir)) })
		await(t, "the cluster file lists all", func() bool {
			f, err := access.Load(filepath.Join(alone.Dir, ClusterFile))
			return err == nil && len(f.NATS) == 3
		})
		late := upload(t, conn)

		require.NoError(t, first.Close())
		require.NoError(t, os.RemoveAll(alone.Dir))
		leaderOf(t, others)
		// The connection began with the address of the first node alone.
		early.check(t, conn)
		late.check(t, connect(t, file.Current(conn)))
	})
}

func TestNodesThatLostTheirDisksComeBack(t *testing.T) {
	simulated(t, func(t rig) {
		configs := plan(t, 3)
		nodes := startAll(t, configs...)
		conn := connect(t, nodes[0].File())
		awaitWhole(t, conn, 3)
		cluster, b := nodes[0].record().Cluster, upload(t, conn)
		submit(t, conn, control.Program{Binary: b.digest})
		// With the log cut short, a newcomer can learn the state only from a snapshot.
		for _, d := range nodes {
			r := d.raft.Load()
			conf := r.ReloadableConfig()
			conf.TrailingLogs = 0
			require.NoError(t, r.ReloadConfig(conf))
			await(t, "a snapshot is taken", func() bool { return r.Snapshot().Error() == nil })
		}

		// In the end no disk is left that took the upload.
		for i, cfg := range configs {
			old := nodes[i].record().ID
			require.NoError(t, nodes[i].Close())
			require.NoError(t, os.RemoveAll(cfg.Dir))
			nodes[i] = startAll(t, cfg)[0]
			assert.NotEqual(t, old, nodes[i].record().ID)
			assert.Equal(t, cluster, nodes[i].record().Cluster)
			assert.NotEqual(t, "0", nodes[i].raft.Load().Stats()["last_snapshot_index"])
			awaitWhole(t, conn, 3)
		}
		b.check(t, conn)
		_, err := control.Client{Conn: conn, Patient: true}.Status(bounded(t), "job")
		assert.NoError(t, err)
	})
}

func TestRemove(t *testing.T) {
	simulated(t, func(t rig) {
		configs := plan(t, 4)
		for i := range 3 {
			configs[i].Peers = configs[i].Peers[:3]
		}
		nodes := startAll(t, configs[:3]...)
		conn := connect(t, nodes[0].File())
		awaitWhole(t, conn, 3)
		b := upload(t, conn)

		twin := configs[3]
		twin.Name, twin.Dir = "n1", t.TempDir()
		_, err := t.start(bounded(t), twin)
		require.ErrorContains(t, err, "the node n1 is running at n1.test:")
		require.ErrorContains(t, roster.Remove(bounded(t), conn, "n9"), `there is no node "n9"`)

		nodes = append(nodes, startAll(t, configs[3])...)
		awaitWhole(t, conn, 4)
		gone := leaderOf(t, nodes)
		require.NoError(t, roster.Remove(bounded(t), conn, configs[gone].Name))
		<-nodes[gone].Done()
		require.ErrorIs(t, nodes[gone].Close(), ErrRemoved)
		_, err = t.start(bounded(t), configs[gone])
		require.ErrorIs(t, err, ErrRemoved)
		awaitWhole(t, conn, 3)

		nodes, configs = slices.Delete(nodes, gone, gone+1), slices.Delete(configs, gone, gone+1)
		require.NoError(t, nodes[0].Close())
		require.ErrorContains(t, roster.Remove(bounded(t), conn, configs[1].Name), "only 1 of 2 nodes would be up")
		require.NoError(t, roster.Remove(bounded(t), conn, configs[0].Name))
		awaitWhole(t, conn, 2)
		require.ErrorContains(t, roster.Remove(bounded(t), conn, configs[1].Name), "cannot shrink below two")
		b.check(t, conn)
		upload(t, conn).check(t, conn)
	})
}

func TestFiveShrinkToThreeThatOutlastALoss(t *testing.T) {
	simulated(t, func(t rig) {
		configs := plan(t, 5)
		nodes := startAll(t, configs...)
		conn := connect(t, nodes[0].File())
		awaitWhole(t, conn, 5)
		b := upload(t, conn)

		for _, d := range nodes[:2] {
			require.NoError(t, d.Close())
		}
		for _, cfg := range configs[:2] {
			require.NoError(t, roster.Remove(bounded(t), conn, cfg.Name))
		}
		require.NoError(t, nodes[2].Close())
		upload(t, conn).check(t, conn)
		b.check(t, conn)
	})
}
