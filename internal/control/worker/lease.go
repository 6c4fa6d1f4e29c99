package worker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
)

// lease is a worker's right to run its tasks. See [control.LeaseTerm].
type lease struct {
	conn   *nats.Conn
	worker control.WorkerID
	log    *slog.Logger
	// granted is closed with the first grant. From then on, suspend is told when the lease lapses and when it is back.
	granted chan struct{}
	suspend func(suspended bool)
	// origin is the zero of the times in requests.
	origin time.Time
}

// keep renews the lease until ctx ends.
func (l *lease) keep(ctx context.Context) {
	grants := make(chan *nats.Msg, 16)
	sub, err := l.conn.ChanSubscribe(l.worker.GrantSubject(), grants)
	if err != nil { // the connection is closed
		return
	}
	defer control.Unsubscribe(sub)
	l.origin = time.Now()
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() { l.ask(ctx) }) // which blocks while the connection is stuck, and so must not watch the time
	l.watch(ctx, grants)
}

func (l *lease) ask(ctx context.Context) {
	for more := true; more; more = wait.For(ctx, control.Period) {
		request := control.LeaseRequest{Worker: l.worker, At: time.Since(l.origin), Renewal: l.wasGranted()}
		_ = control.Publish(l.conn, l.worker.LeaseSubject(), request) // if that fails, the lease lapses
	}
}

// surrender gives the lease up. It must come after keep has returned, and after the worker's tasks are closed.
func (l *lease) surrender() {
	if l.wasGranted() {
		_ = control.Publish(l.conn, l.worker.LeaseSubject(), control.LeaseRequest{Worker: l.worker, Surrender: true}) // or it lapses
	}
}

func (l *lease) wasGranted() bool {
	select {
	case <-l.granted:
		return true
	default:
		return false
	}
}

// watch follows the grants, and the time that passes between them.
func (l *lease) watch(ctx context.Context, grants <-chan *nats.Msg) {
	var ends time.Duration
	var lapse <-chan time.Time // nil while no lease is held
	for {
		select {
		case <-ctx.Done():
			return
		case <-lapse:
			lapse = nil
			l.suspend(true)
			l.log.Warn("the worker has lost touch with nimbus, and is suspended so that it cannot run beside a replacement")
		case msg := <-grants:
			g, err := control.Decode[control.LeaseGrant](msg.Data)
			now := time.Since(l.origin)
			if err != nil || g.At+control.LeaseTerm <= max(ends, now) || g.Extension && g.At >= ends {
				continue
			}
			if !l.wasGranted() {
				close(l.granted)
			} else if lapse == nil {
				l.suspend(false)
				l.log.Info("the worker is in touch with nimbus again, and runs on")
			}
			ends = g.At + control.LeaseTerm
			lapse = time.After(ends - now)
		}
	}
}
