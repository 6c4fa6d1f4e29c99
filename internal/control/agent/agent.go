// Package agent is a supervisor's side of the protocol: it offers slots to nimbus, and starts and stops
// the workers that it is assigned. The workers are processes on a cluster, and goroutines in a local run.
//
// An agent stores nothing. Nimbus tells it all that it should be running, and it starts and stops
// workers until that is so. While nimbus is silent, it keeps to its last orders.
package agent

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
)

// Process is the process of a worker.
type Process struct {
	PID int
	// Output returns the last that it has written. It is called on any goroutine, also after the end.
	Output func() string
}

// Config holds the settings of a supervisor. All but Hardware and Log are required.
type Config struct {
	// Name is unique in the cluster. A supervisor takes the place of an earlier one of its name.
	Name string
	// Slots is how many executors its workers may have in all.
	Slots    int
	Hardware control.Hardware
	// Conn carries the control traffic. It must stay open until the supervisor is closed.
	Conn *nats.Conn
	// RunWorker runs a worker until ctx ends, and returns when nothing is left of it. To return
	// sooner is to fail. Each call has a goroutine of its own. If the worker is a process, it calls
	// started once there is one.
	RunWorker func(ctx context.Context, a control.Assignment, started func(Process)) error
	// Log gets, at the level Info, the calls that performance bolts reject.
	Log *slog.Logger
}

// Agent speaks to nimbus for one supervisor.
type Agent struct {
	cfg      Config
	host     control.Host
	rejected atomic.Uint64
	stop     context.CancelFunc
	done     chan struct{}
	leaving  atomic.Bool
	// joined is closed on the first orders, and released on those that let it leave.
	joined, released chan struct{}
	// superseded is closed, by supersede, on orders for a later supervisor of its name.
	superseded chan struct{}
	supersede  func()

	// The rest belongs to the goroutine in run.
	messages chan *nats.Msg
	starts   chan start
	exits    chan exit
	orders   control.Orders
	workers  map[control.WorkerID]*worker
}

// backlog is how many messages wait for a supervisor. More are dropped, and their senders repeat them.
const backlog = 1024

// Start returns an agent that joins the cluster as soon as nimbus hears it.
func Start(cfg Config) (*Agent, error) {
	if cfg.Conn == nil || cfg.RunWorker == nil {
		return nil, errors.New("a supervisor needs a NATS connection and a way to run workers")
	}
	s := &Agent{
		cfg: cfg, host: control.Host{Name: cfg.Name, Boot: time.Now().UnixNano()}, done: make(chan struct{}),
		joined: make(chan struct{}), released: make(chan struct{}), starts: make(chan start),
		messages: make(chan *nats.Msg, backlog), exits: make(chan exit), workers: map[control.WorkerID]*worker{},
	}
	s.superseded = make(chan struct{})
	s.supersede = sync.OnceFunc(func() { close(s.superseded) })
	if err := s.heartbeat().Validate(); err != nil {
		return nil, err
	}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	s.cfg.Log = cfg.Log.With("supervisor", cfg.Name)
	sub, err := cfg.Conn.ChanSubscribe(control.OrdersSubject(cfg.Name), s.messages)
	if err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	go func() {
		defer close(s.done)
		defer control.Unsubscribe(sub)
		s.run(ctx)
	}()
	return s, nil
}

// Rejected returns how many calls of its workers' bolts have been rejected since it started.
func (s *Agent) Rejected() uint64 { return s.rejected.Load() }

// Joined is closed once nimbus knows the supervisor.
func (s *Agent) Joined() <-chan struct{} { return s.joined }

// Superseded is closed once another supervisor has taken its place. It will get no more orders.
func (s *Agent) Superseded() <-chan struct{} { return s.superseded }

// Leave asks nimbus to move the supervisor's work elsewhere, and waits until it has, or ctx ends.
// All that is left to do then is to close the supervisor.
func (s *Agent) Leave(ctx context.Context) error {
	s.leaving.Store(true)
	select {
	case <-s.released:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close stops the workers, without draining them, and waits until they are gone.
func (s *Agent) Close() {
	s.stop()
	<-s.done
}

func (s *Agent) run(ctx context.Context) {
	ticker := time.NewTicker(control.Period)
	defer ticker.Stop()
	s.beat()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticker.C:
			s.beat()
		case msg := <-s.messages:
			s.handle(ctx, msg)
		case e := <-s.starts:
			s.workers[e.worker].process, s.workers[e.worker].since = e.process, time.Now()
			s.beat()
		case e := <-s.exits:
			s.exited(e)
			s.converge(ctx)
			s.beat()
		}
	}
	for s.running() {
		s.exited(<-s.exits)
	}
	for range len(s.messages) { // the workers' last rejections
		s.handle(ctx, <-s.messages)
	}
	s.orders.Assignments = nil
	s.converge(ctx)
}

func (s *Agent) handle(ctx context.Context, msg *nats.Msg) {
	var err error
	if msg.Subject == control.OrdersSubject(s.cfg.Name) {
		err = s.obey(ctx, msg.Data)
	} else {
		err = s.noteRejections(msg)
	}
	if err != nil {
		s.cfg.Log.Warn("a supervisor refused a message", "subject", msg.Subject, "error", err)
	}
}

// obey follows orders, unless they are old or for another supervisor of the same name.
func (s *Agent) obey(ctx context.Context, data []byte) error {
	orders, err := control.Decode[control.Orders](data)
	if err == nil && orders.Host.Boot > s.host.Boot {
		s.supersede()
	}
	if err == nil && orders.Host == s.host && orders.Revision > s.orders.Revision {
		if s.orders.Revision == 0 {
			close(s.joined)
		}
		if orders.Released && !s.orders.Released {
			close(s.released)
		}
		orders.Released = orders.Released || s.orders.Released
		s.orders = orders
		s.converge(ctx)
	}
	return err
}

func (s *Agent) heartbeat() *control.Heartbeat {
	h := &control.Heartbeat{
		Host: s.host, Slots: s.cfg.Slots, Platform: runtime.GOOS + "/" + runtime.GOARCH, Protocol: control.Protocol,
		Hardware: s.cfg.Hardware, Leaving: s.leaving.Load(), Revision: s.orders.Revision,
	}
	for id, w := range s.workers {
		if w.exit == nil {
			h.Alive = append(h.Alive, id)
		}
	}
	for _, a := range s.orders.Assignments {
		switch w := s.workers[a.Worker]; {
		case w == nil:
		case w.exit != nil:
			text := control.Clip(w.exit.Error(), control.MaxText)
			h.Exited = append(h.Exited, control.Failure{Worker: a.Worker, Text: text, Output: w.output()})
		case w.process.PID != 0:
			p := control.Process{Worker: a.Worker, PID: w.process.PID}
			if time.Since(w.since) < 2*control.StartTimeout {
				p.Output = w.output()
			}
			h.Processes = append(h.Processes, p)
		}
	}
	return h
}

func (s *Agent) beat() {
	if err := control.Publish(s.cfg.Conn, control.HeartbeatSubject, s.heartbeat()); err != nil {
		s.cfg.Log.Error("a supervisor cannot send its heartbeat", "error", err)
	}
}
