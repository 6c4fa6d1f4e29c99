package node

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/store"
)

// saver uses the store as a worker does.
type saver struct {
	t rig
	store.Remote
}

func workerOn(t rig, f access.File) saver {
	const id control.ID = "job"
	f, err := f.ForWorker(string(id))
	require.NoError(t, err)
	return saver{t, store.Remote{Conn: connect(t, f), Submission: id, Log: slog.Default()}}
}

func (s saver) put(text string) checkpoint.Ref {
	s.t.Helper()
	ref, err := s.Put(bounded(s.t), 1, []byte(text))
	require.NoError(s.t, err)
	return ref
}

func (s saver) check(ref checkpoint.Ref, text string) {
	s.t.Helper()
	chunk, err := s.Get(bounded(s.t), ref)
	require.NoError(s.t, err)
	require.Equal(s.t, text, string(chunk))
}

// through returns a cluster file that leads to one node first.
func through(d *Daemon) access.File {
	f := d.File()
	f.NATS = []string{"tls://" + d.advertise.at(clientPort)}
	return f
}

// streamLeader waits until the stream has a leader, and returns it.
func streamLeader(t rig, nodes []*Daemon, conn *nats.Conn) (i int) {
	js, err := conn.JetStream(nats.MaxWait(period))
	require.NoError(t, err)
	await(t, "the stream has a leader", func() bool {
		info, err := js.StreamInfo(store.Stream)
		i = slices.IndexFunc(nodes, func(d *Daemon) bool { return err == nil && string(d.record().ID) == info.Cluster.Leader })
		return i >= 0
	})
	return i
}

// isolate cuts a node off from all machines, which is also how a frozen one looks to them.
func isolate(t rig, configs []Config, i int) (mend func()) {
	set := func(cut bool) {
		t.world.SetCut(configs[i].Advertise, home, cut)
		for j := range configs {
			if j != i {
				t.world.SetCut(configs[i].Advertise, configs[j].Advertise, cut)
			}
		}
	}
	set(true)
	return func() { set(false) }
}

func spooled(t rig, cfg Config) int {
	entries, err := os.ReadDir(filepath.Join(cfg.Dir, spoolDir))
	require.NoError(t, err)
	return len(entries)
}

// inStream returns the chunks that the stream has, or none if it does not answer.
func inStream(t rig, d *Daemon) (refs []checkpoint.Ref) {
	_ = briefly(t.Context(), func(ctx context.Context) (err error) {
		refs, err = d.store.ListChunks(ctx)
		return err
	})
	return refs
}

func TestTheStoreDoesNotWaitForAnElection(t *testing.T) {
	simulated(t, func(t rig) {
		configs := plan(t, 3)
		nodes := startAll(t, configs...)
		conn := connect(t, nodes[0].File())
		awaitWhole(t, conn, 3)
		time.Sleep(2 * time.Second) // for which a new replica serves no reads
		for round := range 6 {
			victim := streamLeader(t, nodes, conn)
			survivor := through(nodes[(victim+1+round/2%2)%3])
			worker, supervisor := workerOn(t, survivor), connect(t, survivor)
			chunks := map[checkpoint.Ref]string{} // which nothing refers to, so a sweep takes them in time
			save := func(when string) {
				text := fmt.Sprint(when, round)
				chunks[worker.put(text)] = text
			}
			binary := upload(t, supervisor)
			save("before") // of which the other replicas have yet to hear that it has committed

			mend := isolate(t, configs, victim)
			if round%2 == 1 { // unheard, so it hands nothing over
				require.NoError(t, nodes[victim].Close())
			}
			for second := range 3 {
				began := time.Now()
				save(fmt.Sprint("after", second))
				for ref, text := range chunks {
					worker.check(ref, text)
				}
				binary.check(t, supervisor)
				require.Less(t, time.Since(began), 100*time.Millisecond, "round %d, second %d", round, second)
				time.Sleep(time.Second)
			}
			if mend(); round%2 == 1 {
				nodes[victim] = startAll(t, configs[victim])[0]
			}
			await(t, "the stream has them all", func() bool {
				refs := inStream(t, nodes[victim])
				maps.DeleteFunc(chunks, func(ref checkpoint.Ref, _ string) bool { return slices.Contains(refs, ref) })
				return len(chunks) == 0
			})
			awaitWhole(t, conn, 3)
		}
		await(t, "the spools are empty", func() bool {
			return !slices.ContainsFunc(configs, func(cfg Config) bool { return spooled(t, cfg) > 0 })
		})
	})
}

func TestTheStreamsLeaderLeavesAServerThatClientsDoNotUse(t *testing.T) {
	simulated(t, func(t rig) {
		configs := plan(t, 3)
		nodes := startAll(t, configs...)
		conn := connect(t, nodes[0].File())
		awaitWhole(t, conn, 3)
		// Whichever nodes lead, one of these cuts parts the stream's leader from the leader of nimbus or from its clients.
		for _, other := range []int{1, 2, 1, 2} {
			a := streamLeader(t, nodes, conn)
			b := (a + other) % 3
			t.world.SetCut(configs[a].Advertise, configs[b].Advertise, true)
			time.Sleep(10 * time.Second)
			for _, d := range nodes {
				client := connect(t, d.File())
				time.Sleep(3 * time.Second) // in which it leaves a stray server
				upload(t, client).check(t, client)
			}
			t.world.SetCut(configs[a].Advertise, configs[b].Advertise, false)
			awaitWhole(t, conn, 3)
		}
	})
}

func TestANodeWithoutAMajorityNeitherTakesAChunkNorDeniesOne(t *testing.T) {
	simulated(t, func(t rig) {
		configs := plan(t, 3)
		nodes := startAll(t, configs...)
		conn := connect(t, nodes[0].File())
		awaitWhole(t, conn, 3)
		stray := streamLeader(t, nodes, conn)
		mend := isolate(t, configs, stray)
		ref := workerOn(t, through(nodes[(stray+1)%3])).put("elsewhere")

		alone := store.Chunks{Store: nodes[stray].store, Writer: "job"}
		_, err := alone.Get(bounded(t), ref)
		require.ErrorContains(t, err, "it needs a majority of nodes up")
		_, err = alone.Put(bounded(t), 1, []byte("here"))
		require.ErrorContains(t, err, "it needs a majority of nodes up")
		mend()
		_, err = alone.Get(bounded(t), checkpoint.NewRef("job", 1, []byte("never")))
		require.ErrorIs(t, err, checkpoint.ErrMissing)
	})
}

func TestNoChunkIsMissingWhileAClusterGrowsFromOneNode(t *testing.T) {
	simulated(t, func(t rig) {
		configs := plan(t, 3)
		configs[0].Peers = nil
		first := startAll(t, configs[0])[0]
		worker := workerOn(t, first.File())
		for i := range 200 { // which take their time to be copied
			worker.put(fmt.Sprint(i))
		}
		ref, err := worker.Put(bounded(t), 2, []byte("the last to be copied"))
		require.NoError(t, err)

		var reading sync.WaitGroup
		defer reading.Wait()
		ctx := bounded(t)
		reading.Go(func() {
			for exists(filepath.Join(configs[0].Dir, loneDir)) && wait.For(ctx, fastPeriod/2) {
				reading.Go(func() {
					_, err := store.Chunks{Store: first.store}.Get(ctx, ref)
					assert.NoError(t, err)
				})
			}
		})
		startAll(t, configs[1:]...)
	})
}

func TestChunksThatOnlySpoolsHoldOutliveARestartOfAllNodes(t *testing.T) {
	simulated(t, func(t rig) {
		configs := plan(t, 3)
		nodes := startAll(t, configs...)
		conn := connect(t, nodes[0].File())
		awaitWhole(t, conn, 3)
		victim := streamLeader(t, nodes, conn)
		mend := isolate(t, configs, victim)
		ref := workerOn(t, through(nodes[(victim+1)%3])).put("state")
		for i, d := range nodes {
			if i != victim {
				assert.Equal(t, 1, spooled(t, configs[i]))
			}
			d.halt(errClosed)
		}
		for _, d := range nodes {
			require.NoError(t, d.Close())
		}
		mend()

		nodes = startAll(t, configs...)
		workerOn(t, through(nodes[victim])).check(ref, "state")
		await(t, "the stream has it", func() bool { return slices.Contains(inStream(t, nodes[victim]), ref) })
	})
}
