package link

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/gale-stream/gale/internal/wire/broker"
	"github.com/gale-stream/gale/internal/wire/broker/client"
)

const (
	token    = "test"
	patience = time.Minute
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a NATS server for meshes, reached in-process or over loopback TCP.
type rig struct {
	t      testing.TB
	server *broker.Server
	peers  int
}

func newRig(t testing.TB, peers int, tcp bool) *rig {
	r := &rig{t: t, peers: peers}
	if tcp {
		r.start("127.0.0.1:0")
	} else {
		r.start("")
	}
	t.Cleanup(func() { r.server.Close() })
	return r
}

func (r *rig) start(listen string) {
	var err error
	r.server, err = broker.Start(broker.Options{Listen: listen, Token: token})
	require.NoError(r.t, err)
}

// restart stops the server, calls meanwhile, and starts another on the same port.
func (r *rig) restart(meanwhile func()) {
	r.server.Close()
	meanwhile()
	r.start(strings.TrimPrefix(r.server.URL(), "nats://"))
}

func (r *rig) connect() (conn *nats.Conn) {
	var err error
	if url := r.server.URL(); url != "" {
		conn, err = client.Dial(url, token, "test")
	} else {
		conn, err = r.server.Connect("test")
	}
	require.NoError(r.t, err)
	r.t.Cleanup(conn.Close)
	return conn
}

func (r *rig) config(self int) Config {
	return Config{Data: r.connect(), Control: r.connect(), Subject: "gale.test", Self: self, Peers: r.peers}
}

func (r *rig) open(self int, changes ...func(*Config)) *Mesh {
	cfg := r.config(self)
	for _, change := range changes {
		change(&cfg)
	}
	m, err := Open(cfg)
	require.NoError(r.t, err)
	r.t.Cleanup(m.Close)
	return m
}

// An inbox keeps what a mesh delivers, by sender.
type inbox struct {
	mu   sync.Mutex
	from map[int][][]byte
}

func listen(t testing.TB, m *Mesh) *inbox {
	in := new(inbox)
	require.NoError(t, m.Listen(in.receive))
	return in
}

func (in *inbox) receive(from int, msg []byte) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.from == nil {
		in.from = map[int][][]byte{}
	}
	in.from[from] = append(in.from[from], slices.Clone(msg))
}

func (in *inbox) messages(from int) [][]byte {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.from[from]
}

func (in *inbox) await(t testing.TB, from, n int) [][]byte {
	t.Helper()
	eventually(t, func() bool { return len(in.messages(from)) >= n })
	return in.messages(from)
}

// expect waits for as many messages as want has, and requires that they are those.
func (in *inbox) expect(t testing.TB, from int, want ...[]byte) {
	t.Helper()
	require.True(t, slices.EqualFunc(want, in.await(t, from, len(want)), bytes.Equal), "messages from %d differ", from)
}

func eventually(t testing.TB, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, time.Millisecond)
}

// inspect reads the state of a data stream.
func inspect[T any](m *Mesh, to int, read func(*outbound) T) T {
	out := &m.peer(to).out[laneData]
	out.mu.Lock()
	defer out.mu.Unlock()
	return read(out)
}

func awaitIdle(t testing.TB, m *Mesh, to int) {
	t.Helper()
	eventually(t, func() bool {
		return inspect(m, to, func(o *outbound) bool { return o.head == nil && o.timer == nil && !o.queued })
	})
}

// awaitProbes waits until a data stream has gone unanswered for several timeouts.
func awaitProbes(t testing.TB, m *Mesh, to int) {
	t.Helper()
	eventually(t, func() bool { return inspect(m, to, func(o *outbound) bool { return o.silences >= 3 }) })
}

// sendMany sends n data messages of one size, and returns want with them appended.
func sendMany(m *Mesh, to, n, size int, want [][]byte) [][]byte {
	for range n {
		want = append(want, message(len(want), size))
		m.Send(to, false, want[len(want)-1])
	}
	return want
}
