package worker

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/wake"
	"github.com/gale-stream/gale/internal/control"
)

// permit is a worker's right to take traffic and to run its tasks. See [control.PermitTerm].
type permit struct {
	conn   *nats.Conn
	worker control.WorkerID
	log    *slog.Logger
	// runUntil is told the end of each permit to run. suspend is told when a permit lapses, and when it is back.
	runUntil func(time.Time)
	suspend  func(suspended bool)
	// origin is the zero of the times in requests.
	origin time.Time

	// wanted is set once the worker is to run, and hurry raised then. runs is set once it may, and granted raised then.
	wanted, runs   atomic.Bool
	hurry, granted wake.Signal
}

func newPermit(w *worker) *permit {
	return &permit{
		conn: w.conn, worker: w.id, log: w.log, runUntil: w.engine.RunUntil, suspend: w.suspend, origin: time.Now(),
		hurry: wake.NewSignal(), granted: w.permitChanged,
	}
}

// keep renews the permit until ctx ends.
func (p *permit) keep(ctx context.Context) {
	grants := make(chan *nats.Msg, 16)
	sub, err := p.conn.ChanSubscribe(p.worker.GrantSubject(), grants)
	if err != nil { // the connection is closed
		return
	}
	defer control.Unsubscribe(sub)
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() { p.ask(ctx) }) // which blocks while the connection is stuck, and so must not watch the time
	p.watch(ctx, grants)
}

// askToRun asks for a permit to run from now on. It may be called again.
func (p *permit) askToRun() {
	if !p.wanted.Swap(true) {
		p.hurry.Raise()
	}
}

func (p *permit) ask(ctx context.Context) {
	ticker := time.NewTicker(control.Period)
	defer ticker.Stop()
	for ctx.Err() == nil {
		request := control.PermitRequest{Worker: p.worker, At: time.Since(p.origin), Run: p.wanted.Load(), Renewal: p.runs.Load()}
		_ = control.Publish(p.conn, p.worker.PermitSubject(), request) // if that fails, the permit lapses
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-p.hurry:
		}
	}
}

// surrender gives the permit up. It must come after keep has returned, and after the worker's tasks are closed.
func (p *permit) surrender() {
	if p.runs.Load() {
		_ = control.Publish(p.conn, p.worker.PermitSubject(), control.PermitRequest{Worker: p.worker, Surrender: true}) // or it lapses
	}
}

// watch follows the grants, and the time that passes between them. A new worker stands by for one term without any.
func (p *permit) watch(ctx context.Context, grants <-chan *nats.Msg) {
	const term = control.PermitTerm - control.PermitSlack
	ends := term
	lapse := time.After(ends) // nil once it has lapsed
	for {
		select {
		case <-ctx.Done():
			return
		case <-lapse:
			lapse = nil
			p.suspend(true)
			p.log.Warn("the worker has lost touch with nimbus, and is suspended so that it cannot run beside a replacement")
		case msg := <-grants:
			g, err := control.Decode[control.PermitGrant](msg.Data)
			left := g.At + term - time.Since(p.origin)
			if err != nil || left <= 0 || g.Extension && g.At >= ends || p.runs.Load() && (!g.Run || g.At+term <= ends) {
				continue
			}
			if lapse == nil {
				p.suspend(false)
				p.log.Info("the worker is in touch with nimbus again")
			}
			ends, lapse = g.At+term, time.After(left)
			if g.Run {
				p.runUntil(p.origin.Add(ends))
			}
			if g.Run && !p.runs.Swap(true) {
				p.granted.Raise()
			}
		}
	}
}
