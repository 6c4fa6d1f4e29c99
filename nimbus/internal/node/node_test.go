package node

import (
	"fmt"
	"io"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/state/store"
	"github.com/gale-stream/gale/internal/wire/broker"
)

func TestALoneNodeComesBack(t *testing.T) {
	simulated(t, func(t rig) {
		cfg := Config{Dir: t.TempDir()}
		d := startAll(t, cfg)[0]
		f, err := access.Load(filepath.Join(cfg.Dir, ClusterFile))
		require.NoError(t, err)
		require.Equal(t, d.File(), f)
		b := upload(t, connect(t, f))
		_, err = t.start(bounded(t), cfg)
		require.ErrorContains(t, err, "another nimbus is using it")

		require.NoError(t, d.Close())
		d = startAll(t, cfg)[0]
		assert.Equal(t, f, d.File())

		require.NoError(t, d.Close())
		squatter, err := d.system.Listen(d.listen.at(clientPort))
		require.NoError(t, err)
		defer func() { _ = squatter.Close() }()
		d = startAll(t, cfg)[0]
		moved, err := access.Load(filepath.Join(cfg.Dir, ClusterFile))
		require.NoError(t, err)
		assert.Equal(t, []string{"nats://" + d.listen.at(clientPort)}, moved.NATS)
		conn := connect(t, moved)
		assert.Equal(t, d.listen.String(), awaitWhole(t, conn, 1).Nodes[0].Address)
		b.check(t, conn)
	})
}

func TestABusyPortIsAnError(t *testing.T) {
	t.Parallel()
	for offset := range ports {
		cfg := Config{Dir: t.TempDir(), Name: "n0", Listen: fmt.Sprint("127.0.0.1:", freshPort(t)), TLSDir: issue(t, "127.0.0.1")}
		l, err := cfg.layout()
		require.NoError(t, err)
		if offset == routePort { // which only a meshed node listens on
			require.NoError(t, record{Format: format, ID: newID(cfg.Name), Cluster: "c", Meshed: true}.write(cfg.Dir))
		}
		squatter, err := net.Listen("tcp", l.listen.at(offset))
		require.NoError(t, err)
		_, err = Start(bounded(t), cfg)
		assert.ErrorContains(t, err, l.listen.at(offset))
		require.NoError(t, squatter.Close())
	}
}

func TestSweepKeepsWhatIsReferredTo(t *testing.T) {
	simulated(t, func(t rig) {
		d := startAll(t, Config{Dir: t.TempDir()})[0]
		conn := connect(t, d.File())
		binary, file, stray := upload(t, conn), upload(t, conn), upload(t, conn)
		submit(t, conn, control.Program{Binary: binary.digest, Files: map[string]string{"f": file.digest}})
		time.Sleep(time.Second) // so that those are older than the limit
		before := time.Now()
		young := upload(t, conn)

		require.NoError(t, d.sweep(t.Context(), before))
		for _, b := range []blob{binary, file, young} {
			b.check(t, conn)
		}
		assert.ErrorIs(t, d.store.Get(t.Context(), stray.digest, io.Discard), store.ErrNotFound)
	})
}

// theirs starts a NATS server as a user would have it, on a machine of its own.
func theirs(t rig, host string, maxPayload int32) string {
	settings := &server.Options{
		Host: host, Port: server.DEFAULT_PORT, Username: "gale", Password: "theirs",
		JetStream: true, StoreDir: t.TempDir(), MaxPayload: maxPayload, NoSigs: true,
	}
	require.NoError(t, t.world.Machine(host).(broker.Simulated).StartNATS(settings, func(s *server.Server) {
		t.Cleanup(func() {
			s.Shutdown()
			s.WaitForShutdown()
		})
	}))
	return fmt.Sprintf("nats://%s:%d", host, server.DEFAULT_PORT)
}

func TestTheUsersOwnNATS(t *testing.T) {
	simulated(t, func(t rig) {
		on := func(cfg Config, url string, password access.Secret) Config {
			cfg.NATS, cfg.External = []string{url}, access.External{User: "gale", Password: password}
			return cfg
		}
		url := theirs(t, "127.0.0.2", broker.MaxPayload)
		_, err := t.start(bounded(t), on(Config{Dir: t.TempDir()}, url, "wrong"))
		require.ErrorIs(t, err, access.ErrRefused)
		_, err = t.start(bounded(t), on(Config{Dir: t.TempDir()}, theirs(t, "127.0.0.3", 1<<20), "theirs"))
		require.ErrorContains(t, err, "raise its max_payload to 8MB")

		configs := plan(t, 3)
		for i := range configs {
			configs[i] = on(configs[i], url, "theirs")
		}
		nodes := startAll(t, configs...)
		f, err := access.Load(filepath.Join(configs[0].Dir, ClusterFile))
		require.NoError(t, err)
		conn := connect(t, f)
		upload(t, conn).check(t, conn)
		worker := workerOn(t, f)
		ref := worker.put("state")
		worker.check(ref, "state")
		require.NoError(t, nodes[leaderOf(t, nodes)].Close())
		cluster, err := control.Client{Conn: conn, Patient: true}.List(bounded(t))
		require.NoError(t, err)
		assert.Equal(t, configs[leaderOf(t, nodes)].Name, cluster.Leader)

		for _, d := range nodes {
			require.NoError(t, d.Close())
		}
		_, err = roster.Ask(bounded(t), conn)
		assert.ErrorContains(t, err, "no nimbus node answers")
	})
}
