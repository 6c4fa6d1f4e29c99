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

	"github.com/gale-stream/gale/internal/base/private"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/agent"
	"github.com/gale-stream/gale/internal/control/embedded"
	"github.com/gale-stream/gale/internal/control/worker"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/wire/broker"
	"github.com/gale-stream/gale/internal/wire/broker/client"
	"github.com/gale-stream/gale/nimbus"
)

// cluster is the running cluster of one run.
type cluster struct {
	run    *run
	server *broker.Server
	token  string
	client control.Client
	// alive ends if nimbus stops.
	alive context.Context
	// undo holds what close has to do, last first.
	undo []func() error

	mu       sync.Mutex
	failures map[control.WorkerID]error
}

// startCluster returns a cluster that takes the run's submission.
func startCluster(r *run) (*cluster, error) {
	c := &cluster{run: r, failures: map[control.WorkerID]error{}}
	for _, step := range []func() error{c.startServer, c.startNimbus, c.startSupervisors} {
		if err := step(); err != nil {
			return nil, errors.Join(fmt.Errorf("starting the local cluster: %w", err), c.close())
		}
	}
	return c, nil
}

func (c *cluster) onClose(f func()) {
	c.undo = append(c.undo, func() error { f(); return nil })
}

func (c *cluster) startServer() (err error) {
	options := broker.Options{Log: slog.New(calm{c.run.Log.Handler()})}
	if c.run.TCP {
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

func (c *cluster) startNimbus() error {
	dir, err := os.MkdirTemp(c.run.TempDir, "gale-")
	if err != nil {
		return fmt.Errorf("nimbus needs a temporary folder: %w", err)
	}
	c.undo = append(c.undo, func() error { return os.RemoveAll(dir) })
	conn, err := connect(c.server.Connect, "nimbus")
	if err != nil {
		return err
	}
	settings := embedded.Nimbus{Conn: conn}
	if state := c.run.state; state != nil {
		settings.Committed = func(id control.ID, r checkpoint.Record) error { return state.commit(r, string(id)) }
	}
	node, err := nimbus.Start(embedded.With(context.Background(), settings), nimbus.Config{Dir: dir, Log: c.run.Log})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	c.alive = ctx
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

func (c *cluster) startSupervisors() error {
	var supervisors []*agent.Agent
	c.onClose(func() {
		var closing sync.WaitGroup
		for _, s := range supervisors {
			closing.Go(s.Close)
		}
		closing.Wait()
	})
	for i := range max(c.run.submission.Spec.Workers, len(c.run.Classes)) {
		name := fmt.Sprint("local-", i)
		conn, err := connect(c.server.Connect, name)
		if err != nil {
			return err
		}
		cfg := agent.Config{Name: name, Slots: c.run.Slots, Conn: conn, RunWorker: c.runWorker, Log: c.run.Log}
		if n := len(c.run.Classes); n > 0 {
			cfg.Hardware.Class = c.run.Classes[i%n]
		}
		s, err := agent.Start(cfg)
		if err != nil {
			return err
		}
		supervisors = append(supervisors, s)
	}
	return nil
}

func (c *cluster) runWorker(ctx context.Context, a control.Assignment, _ func(agent.Process)) error {
	dial := c.server.Connect
	if c.run.TCP {
		dial = func(name string) (*nats.Conn, error) { return client.Dial(c.server.URL(), c.token, name) }
	}
	var store checkpoint.Store
	if c.run.state != nil {
		store = folderStore{c.run.state, string(a.Worker.Submission)}
	}
	var moving func() bool
	if len(c.run.Classes) > 0 && !c.run.transient {
		moving = c.run.moving
	}
	err := worker.Run(ctx, worker.Config{
		Assignment: a, Program: c.run.program, Store: store, Transient: c.run.transient, Moving: moving, Log: c.run.Log,
		Connect: func(name string) (*nats.Conn, error) { return connect(dial, name) },
	})
	err = private.RevealError(err)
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

// close stops everything, and removes the cluster's folder. It must be called once.
func (c *cluster) close() (err error) {
	for _, undo := range slices.Backward(c.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

// cause returns the worker's own error for a failure, of which NATS carried only the text. The cluster
// must be closed.
func (c *cluster) cause(f *control.Failure) error {
	if err := c.failures[f.Worker]; err != nil {
		return err
	}
	return f
}
