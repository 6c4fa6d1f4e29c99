// Package local runs one topology on a whole cluster inside this process: a NATS server, a
// one-node nimbus, and supervisors whose workers are goroutines.
package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/agent"
	"github.com/gale-stream/gale/internal/control/worker"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/wire/broker"
	"github.com/gale-stream/gale/nimbus/internal/master"
)

// Config describes a cluster.
type Config struct {
	// Program is what every worker runs.
	Program            *engine.Program
	Supervisors, Slots int
	// Classes are dealt out to the supervisors. There may be none.
	Classes []string
	// TCP connects the workers over loopback, where otherwise nothing listens.
	TCP bool
	// TempDir is where the cluster makes its folder. Empty means the system's.
	TempDir string
	// State keeps the checkpoints. Without it, they hold nothing.
	State *StateFolder
	// Transient says that no later run goes on from State.
	Transient bool
	Log       *slog.Logger
}

// Cluster is a running cluster.
type Cluster struct {
	cfg    Config
	server *broker.Server
	token  string
	client control.Client
	// ctx ends if nimbus stops.
	ctx context.Context
	// undo holds what Close has to do, last first.
	undo []func() error

	mu       sync.Mutex
	failures map[control.WorkerID]error
}

// Start returns a cluster that takes submissions of its program.
func Start(cfg Config) (*Cluster, error) {
	c := &Cluster{cfg: cfg, failures: map[control.WorkerID]error{}}
	for _, step := range []func() error{c.startServer, c.startNimbus, c.startSupervisors} {
		if err := step(); err != nil {
			return nil, errors.Join(fmt.Errorf("starting the local cluster: %w", err), c.Close())
		}
	}
	return c, nil
}

func (c *Cluster) onClose(f func()) {
	c.undo = append(c.undo, func() error { f(); return nil })
}

func (c *Cluster) startServer() (err error) {
	options := broker.Options{Log: slog.New(calm{c.cfg.Log.Handler()})}
	if c.cfg.TCP {
		c.token = rand.Text()
		options.Listen, options.Token = "127.0.0.1:0", c.token
	}
	if c.server, err = broker.Start(options); err != nil {
		return err
	}
	c.onClose(c.server.Close)
	c.client.Patient = true
	c.client.Conn, err = connect(c.server.Connect, "submitter")
	return err
}

func (c *Cluster) startNimbus() error {
	dir, err := os.MkdirTemp(c.cfg.TempDir, "gale-")
	if err != nil {
		return fmt.Errorf("nimbus needs a temporary folder: %w", err)
	}
	c.undo = append(c.undo, func() error { return os.RemoveAll(dir) })
	conn, err := connect(c.server.Connect, "nimbus")
	if err != nil {
		return err
	}
	// It has no time-out for supervisors, since none in this process can be lost.
	cfg := master.Config{Dir: dir, NoSync: true, Conn: conn, Log: c.cfg.Log}
	if state := c.cfg.State; state != nil {
		cfg.Committed = func(id control.ID, r checkpoint.Record) error { return state.commit(r, string(id)) }
	}
	node, err := master.Start(cfg)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	c.ctx = ctx
	go func() {
		<-node.Done()
		cancel(errors.New("nimbus has stopped"))
	}()
	c.undo = append(c.undo, func() error {
		err := node.Close()
		<-ctx.Done()
		return err
	})
	return nil
}

func (c *Cluster) startSupervisors() error {
	var supervisors []*agent.Agent
	c.onClose(func() {
		var closing sync.WaitGroup
		for _, s := range supervisors {
			closing.Go(s.Close)
		}
		closing.Wait()
	})
	for i := range c.cfg.Supervisors {
		name := fmt.Sprint("local-", i)
		conn, err := connect(c.server.Connect, name)
		if err != nil {
			return err
		}
		cfg := agent.Config{Name: name, Slots: c.cfg.Slots, Conn: conn, RunWorker: c.runWorker, Log: c.cfg.Log}
		if n := len(c.cfg.Classes); n > 0 {
			cfg.Hardware.Class = c.cfg.Classes[i%n]
		}
		s, err := agent.Start(cfg)
		if err != nil {
			return err
		}
		supervisors = append(supervisors, s)
	}
	return nil
}

func (c *Cluster) runWorker(ctx context.Context, a control.Assignment, _ func(agent.Process)) error {
	dial := c.server.Connect
	if c.cfg.TCP {
		dial = func(name string) (*nats.Conn, error) { return broker.Dial(c.server.URL(), c.token, name) }
	}
	var store checkpoint.Store
	if c.cfg.State != nil {
		store = folderStore{c.cfg.State, string(a.Worker.Submission)}
	}
	err := worker.Run(ctx, worker.Config{
		Assignment: a, Program: c.cfg.Program, Store: store, Transient: c.cfg.Transient, Log: c.cfg.Log,
		Connect: func(name string) (*nats.Conn, error) { return connect(dial, name) },
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures[a.Worker] = err
	return err
}

// connect tries more than once, because a handshake times out if the process is stopped in it.
func connect(dial func(name string) (*nats.Conn, error), name string) (conn *nats.Conn, err error) {
	for range 3 {
		if conn, err = dial(name); err == nil {
			break
		}
	}
	return conn, err
}

// Client returns a client of the cluster's nimbus, and a context that ends if nimbus stops.
func (c *Cluster) Client() (context.Context, control.Client) { return c.ctx, c.client }

// Close stops all and removes the cluster's folder. It must be called once.
func (c *Cluster) Close() (err error) {
	for _, undo := range slices.Backward(c.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

// Cause returns the error that a failure is the text of, which NATS could not carry. The cluster
// must be closed.
func (c *Cluster) Cause(f *control.Failure) error {
	if err := c.failures[f.Worker]; err != nil {
		return err
	}
	return f
}
