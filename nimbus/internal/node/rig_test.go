package node

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/store"
)

// patience is how long a test waits for something that must happen.
const patience = time.Minute

// World is what the tests need of a simulated one.
type World struct {
	// Machine returns the system of a machine.
	Machine func(name string) system.System
	// TempDir returns a new folder, in memory if it can.
	TempDir func() string
	// SetCut cuts the link between two machines both ways, or mends it. SetDiskFull is as in the world.
	SetCut      func(a, b string, cut bool)
	SetDiskFull func(machine string, full bool)
}

// InWorld runs a test in a simulated world. The external test package sets it.
var InWorld func(*testing.T, func(*testing.T, World))

// rig is a test whose nodes run on simulated machines, on the fake clock.
type rig struct {
	*testing.T
	world World
}

func (t rig) TempDir() string { return t.world.TempDir() }

// simulated runs a test that may not be parallel. A test with real sockets has to be, so that it
// does not run beside these.
func simulated(t *testing.T, test func(rig)) {
	InWorld(t, func(t *testing.T, w World) { test(rig{t, w}) })
}

// home is the machine of clients, and of a node that advertises no host.
const home = "127.0.0.1"

// start is [Start] on the machine that the node advertises.
func (t rig) start(ctx context.Context, cfg Config) (*Daemon, error) {
	return Start(system.With(ctx, t.world.Machine(cmp.Or(cfg.Advertise, home))), cfg)
}

// given holds the ports that running tests have been given, and may not be listening on yet.
var given sync.Map

// issue returns the folder of a certificate for the hosts, and of a credential.
func issue(t testing.TB, hosts ...string) string {
	authority, err := access.OpenAuthority(t.TempDir())
	require.NoError(t, err)
	secrets, err := authority.Issue(hosts, time.Hour)
	require.NoError(t, err)
	return secrets
}

// plan returns the settings of the nodes n0, n1... of one cluster, with TLS, each on a machine of its own.
func plan(t rig, nodes int) []Config {
	var hosts []string
	for i := range nodes {
		hosts = append(hosts, fmt.Sprintf("n%d.test", i))
	}
	secrets := issue(t, hosts...)
	configs := make([]Config, nodes)
	for i, host := range hosts {
		name := fmt.Sprint("n", i)
		configs[i] = Config{
			Dir: t.TempDir(), Name: name, Listen: "127.0.0.1", Advertise: host, Peers: hosts,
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

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// startAll starts nodes at once, and waits until all are ready.
func startAll(t rig, configs ...Config) []*Daemon {
	t.Helper()
	nodes := make([]*Daemon, len(configs))
	starts, ctx := errgroup.WithContext(bounded(t))
	for i, cfg := range configs {
		starts.Go(func() (err error) {
			if nodes[i], err = t.start(ctx, cfg); err == nil {
				t.Cleanup(func() { _ = nodes[i].Close() })
			}
			return err
		})
	}
	require.NoError(t, starts.Wait())
	return nodes
}

func connect(t rig, f access.File) *nats.Conn {
	t.Helper()
	conn, err := f.Connect(t.world.Machine(home), t.Name())
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func await(t rig, what string, done func() bool) {
	t.Helper()
	began := time.Now()
	for !done() {
		require.Less(t, time.Since(began), patience, "waiting until %s", what)
		time.Sleep(fastPeriod)
	}
	t.Logf("%s after %v", what, time.Since(began).Round(time.Millisecond))
}

// awaitWhole waits until the leader has so many nodes, all voting, up and with a copy of the store.
func awaitWhole(t rig, conn *nats.Conn, nodes int) (v roster.View) {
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

func upload(t rig, conn *nats.Conn) blob {
	t.Helper()
	b := blob{data: make([]byte, 1200<<10)}
	rand.Read(b.data)
	s, err := store.Open(conn)
	require.NoError(t, err)
	b.digest, err = s.Put(bounded(t), bytes.NewReader(b.data))
	require.NoError(t, err)
	return b
}

func (b blob) check(t rig, conn *nats.Conn) {
	t.Helper()
	s, err := store.Open(conn)
	require.NoError(t, err)
	var got bytes.Buffer
	require.NoError(t, s.Get(bounded(t), b.digest, &got))
	require.True(t, bytes.Equal(b.data, got.Bytes()))
}

// submit plays a supervisor for long enough to have a program accepted.
func submit(t rig, conn *nats.Conn, p control.Program) {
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
