package daemon

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gale-stream/gale/internal/access"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/deadline"
	"github.com/gale-stream/gale/internal/roster"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/store"
	"github.com/gale-stream/gale/internal/system"
)

// patience is how long a test waits for something that must happen.
const patience = time.Minute

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", strconv.Itoa(atOnce())); err != nil {
		panic(err)
	}
	m.Run()
}

// atOnce returns how many tests run at once, unless -parallel is given. They mostly wait. But under
// the race detector a cluster keeps a CPU busy, and nodes that queue for one time out in elections.
func atOnce() int {
	cpus := runtime.GOMAXPROCS(0)
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return max(1, cpus/2)
	}
	return 3 * cpus
}

// given holds the ports that running tests have been given, and may not be listening on yet.
var given sync.Map

// plan returns the settings of the nodes n0, n1... of one cluster, with TLS.
func plan(t *testing.T, nodes int) []Config {
	authority, err := access.OpenAuthority(t.TempDir())
	require.NoError(t, err)
	secrets, err := authority.Issue([]string{"localhost"}, time.Hour)
	require.NoError(t, err)
	peers := make([]string, nodes)
	configs := make([]Config, nodes)
	for i := range configs {
		port, name := freshPort(t), fmt.Sprint("n", i)
		peers[i] = fmt.Sprint("localhost:", port)
		configs[i] = Config{
			Dir: t.TempDir(), Name: name, Listen: fmt.Sprint("127.0.0.1:", port), Advertise: "localhost", Peers: peers,
			TLSDir: secrets, CredentialFile: filepath.Join(secrets, access.CredentialFile),
			Log: slog.New(slog.NewTextHandler(t.Output(), nil)).With("on", name),
		}
	}
	return configs
}

func freshPort(t *testing.T) int {
	for {
		port, err := freePort(system.Real, "127.0.0.1", 0)
		require.NoError(t, err)
		if _, taken := given.LoadOrStore(port, true); !taken {
			t.Cleanup(func() { given.Delete(port) })
			return port
		}
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// startAll starts nodes at once, and waits until all are ready.
func startAll(t *testing.T, configs ...Config) []*Daemon {
	t.Helper()
	nodes := make([]*Daemon, len(configs))
	starts, ctx := errgroup.WithContext(bounded(t))
	for i, cfg := range configs {
		starts.Go(func() (err error) {
			if nodes[i], err = Start(ctx, cfg); err == nil {
				t.Cleanup(func() { _ = nodes[i].Close() })
			}
			return err
		})
	}
	require.NoError(t, starts.Wait())
	return nodes
}

func connect(t *testing.T, f access.File) *nats.Conn {
	t.Helper()
	conn, err := f.Connect(system.Real, t.Name())
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	began := time.Now()
	for !done() {
		require.Less(t, time.Since(began), patience, "waiting until %s", what)
		time.Sleep(hurry)
	}
	t.Logf("%s after %v", what, time.Since(began).Round(time.Millisecond))
}

// awaitWhole waits until the leader has so many nodes, all voting, up and with a copy of the store.
func awaitWhole(t *testing.T, conn *nats.Conn, nodes int) (v roster.View) {
	t.Helper()
	await(t, fmt.Sprint("the cluster is whole with ", nodes), func() bool {
		v, _ = roster.Ask(t.Context(), conn)
		whole := v.From == v.Leader && len(v.Nodes) == nodes && v.Copies == nodes && !v.Changing
		for _, n := range v.Nodes {
			whole = whole && n.Up && n.Voter
		}
		return whole
	})
	return v
}

// blob is an upload of several chunks.
type blob struct {
	digest string
	data   []byte
}

func upload(t *testing.T, conn *nats.Conn) blob {
	t.Helper()
	b := blob{data: make([]byte, 1200<<10)}
	for i := range b.data {
		b.data[i] = byte(rand.Int())
	}
	s, err := store.Open(conn)
	require.NoError(t, err)
	b.digest, err = s.Put(bounded(t), bytes.NewReader(b.data))
	require.NoError(t, err)
	return b
}

func (b blob) check(t *testing.T, conn *nats.Conn) {
	t.Helper()
	s, err := store.Open(conn)
	require.NoError(t, err)
	var got bytes.Buffer
	require.NoError(t, s.Get(bounded(t), b.digest, &got))
	require.True(t, bytes.Equal(b.data, got.Bytes()))
}

// submit plays a supervisor for long enough to have a program accepted.
func submit(t *testing.T, conn *nats.Conn, p control.Program) {
	t.Helper()
	p.Protocol, p.Platform = control.Protocol, "linux/amd64"
	s := control.Submission{ID: control.NewID(), Slots: 1, Program: &p, Spec: spec.Spec{
		Name: "job", Workers: 1, Budgets: deadline.Forking, Timing: deadline.Leased, Epoch: time.Second,
		Components: []spec.Component{{Name: "source", Kind: spec.Spout, Parallelism: 1}},
	}}
	beat := control.Heartbeat{Host: control.Host{Name: "a", Boot: 1}, Slots: 1, Protocol: p.Protocol, Platform: p.Platform}
	await(t, "the program is accepted", func() bool {
		// A leader that is elected after a heartbeat has not heard it.
		require.NoError(t, control.Publish(conn, control.HeartbeatSubject, beat))
		_, err := control.Client{Conn: conn}.Submit(bounded(t), s)
		if err != nil {
			t.Log(err)
		}
		return err == nil
	})
}
