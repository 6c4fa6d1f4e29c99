package master

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/agent"
	"github.com/gale-stream/gale/internal/control/controltest"
	realworker "github.com/gale-stream/gale/internal/control/worker"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/state/store"
	"github.com/gale-stream/gale/internal/testing/bubble"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/internal/wire/broker"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// cluster is a node with a real broker, store, supervisors and workers. It must be in a bubble.
type cluster struct {
	*Node
	t      *testing.T
	server *broker.Server
	client control.Client
	store  *store.Store
	// stopRelay makes the store of checkpoints unreachable.
	stopRelay func()
	// programs holds an [*engine.Program] for each submission.
	programs sync.Map
	log      program.Output
}

// onCluster runs a test on the fake clock, with a cluster that has no supervisors yet.
func onCluster(t *testing.T, test func(*testing.T, *cluster)) {
	onBroker(t, func(t *testing.T, c *cluster) {
		c.Node = c.startNode(Config{})
		test(t, c)
	})
}

// onBroker is onCluster without a node.
func onBroker(t *testing.T, test func(*testing.T, *cluster)) {
	bubble.Test(t, func(t *testing.T) {
		server, err := broker.Start(broker.Options{StoreDir: t.TempDir()})
		require.NoError(t, err)
		t.Cleanup(server.Close)
		c := &cluster{t: t, server: server}
		c.client.Conn = c.conn()
		c.store, err = store.Open(c.conn())
		require.NoError(t, err)
		require.NoError(t, c.store.Ensure(t.Context(), 1))
		c.startRelay()
		test(t, c)
	})
}

func (c *cluster) startNode(cfg Config) *Node {
	cfg.Dir, cfg.NoSync, cfg.Conn, cfg.Log = c.t.TempDir(), true, c.conn(), slog.New(slog.NewTextHandler(&c.log, nil))
	n, err := Start(cfg)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { assert.NoError(c.t, n.Close()) })
	return n
}

// connect returns a connection with the inbox of a full credential, which the store's relay answers.
func (c *cluster) connect(name string) (*nats.Conn, error) {
	conn, err := c.server.Connect(name)
	if err == nil {
		conn.Opts.InboxPrefix = nats.InboxPrefix + "full"
	}
	return conn, err
}

func (c *cluster) conn() *nats.Conn {
	conn, err := c.connect(c.t.Name())
	require.NoError(c.t, err)
	return conn
}

func (c *cluster) startRelay() {
	ctx, cancel := context.WithCancel(c.t.Context())
	conn := c.conn()
	var relaying sync.WaitGroup
	relaying.Go(func() { assert.NoError(c.t, c.store.Relay(ctx, conn)) })
	c.stopRelay = func() { cancel(); relaying.Wait() }
	c.t.Cleanup(c.stopRelay)
}

// supervise starts a supervisor with one slot, and waits until it has joined.
func (c *cluster) supervise(name string) *agent.Agent {
	s, err := agent.Start(agent.Config{
		Name: name, Slots: 1, Conn: c.conn(),
		RunWorker: func(ctx context.Context, a control.Assignment, _ func(agent.Process)) error {
			program, _ := c.programs.Load(a.Worker.Submission)
			return realworker.Run(ctx, realworker.Config{
				Assignment: a, Program: program.(*engine.Program), Connect: c.connect, Log: slog.New(slog.DiscardHandler),
			})
		},
	})
	require.NoError(c.t, err)
	c.t.Cleanup(s.Close)
	<-s.Joined()
	return s
}

// start submits the topology "job", with a supervisor for each of its workers, and returns those.
func (c *cluster) start(workers int, build func(*topology.Builder), settings ...topology.Setting) map[string]*agent.Agent {
	supervisors := map[string]*agent.Agent{}
	for i := range workers {
		name := fmt.Sprint("s", i)
		supervisors[name] = c.supervise(name)
	}
	_, err := c.client.Submit(c.t.Context(), c.submission("job", build, append(settings, topology.Workers(workers))...))
	require.NoError(c.t, err)
	c.await("job", running)
	return supervisors
}

// submission returns one that the supervisors can run. Its id is its name.
func (c *cluster) submission(name string, build func(*topology.Builder), settings ...topology.Setting) control.Submission {
	built, err := topology.Build(name, build, settings...)
	require.NoError(c.t, err)
	program := (*engine.Program)(built)
	c.programs.Store(control.ID(name), program)
	return control.Submission{
		ID: control.ID(name), Slots: 1, Spec: program.Spec(),
		Program: &control.Program{Protocol: control.Protocol, Platform: runtime.GOOS + "/" + runtime.GOARCH, Binary: strings.Repeat("a", 64)},
	}
}

// await returns a topology's first status that is wanted. It asks once a second.
func (c *cluster) await(name string, wanted func(control.Status) bool) control.Status {
	c.t.Helper()
	for end := time.Now().Add(controltest.Patience); ; time.Sleep(time.Second) {
		status, err := c.client.Status(c.t.Context(), name)
		require.NoError(c.t, err)
		if wanted(status) {
			return status
		}
		require.True(c.t, time.Now().Before(end), "%s stays %s %s, with the stall %v and the setback %v", name, status.State, status.Waiting, status.Stall, status.Setback)
	}
}

func running(s control.Status) bool { return s.State == control.Running }

// counting is a spout that can resume, and emits a burst of numbers after each pause.
type counting struct {
	pause       time.Duration
	burst, next int64
}

func counter(pause time.Duration, burst int64) func() *counting {
	return func() *counting { return &counting{pause: pause, burst: burst} }
}

func (s *counting) Resume(_ context.Context, from spout.Positions) error {
	s.next = from["numbers"]
	return nil
}

func (s *counting) Next(c *spout.Call[int64]) error {
	select {
	case <-c.Context().Done():
		return nil
	case <-time.After(s.pause):
	}
	for range s.burst {
		c.EmitAt(s.next, spout.Position{Partition: "numbers", Offset: s.next}, spout.Timing{})
		s.next++
	}
	return nil
}

func discard(int64) error { return nil }

func plain(b *topology.Builder) {
	topology.AddSink(b, "sink", topology.AddSpout(b, "numbers", counter(time.Second, 1)).Shuffle(), bolt.Each(discard))
}

func TestATopologyRunsIsRebalancedAndDrains(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		c.start(2, plain)
		before := c.await("job", func(s control.Status) bool { return s.Checkpoint.Epoch > 1 })
		resized, err := c.client.Rebalance(t.Context(), "job", control.Resize{Parallelism: map[string]int{"sink": 3}})
		require.NoError(t, err)
		assert.Equal(t, before.Generation+1, resized.Generation)

		ended, err := c.client.Kill(t.Context(), "job", time.Minute)
		require.NoError(t, err)
		assert.Equal(t, control.Finished, ended.State)
		assert.Positive(t, ended.Stats.Ledger.Complete)
		assert.Equal(t, ended.Stats.Ledger.Emitted, ended.Stats.Ledger.Complete)
		assert.Zero(t, strings.Count(c.log.String(), "changed nothing"))
	})
}
