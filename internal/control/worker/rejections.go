package worker

import (
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/perfguard"
)

// rejections passes the engine's notifications on to the supervisor. It sends totals, so that a
// later message makes up for one that was lost.
type rejections struct {
	conn   *nats.Conn
	worker control.WorkerID

	mu     sync.Mutex
	totals control.Rejections
}

func (r *rejections) add(n perfguard.RejectNotification) {
	r.mu.Lock()
	i := slices.IndexFunc(r.totals, func(total perfguard.RejectNotification) bool { return total.Component == n.Component })
	if i < 0 {
		r.totals = append(r.totals, n)
	} else {
		n.Calls += r.totals[i].Calls
		r.totals[i] = n
	}
	r.mu.Unlock()
	// An error that lasts comes again with the worker's next report.
	_ = control.Publish(r.conn, r.worker.RejectedSubject(), control.Rejections{n})
}

// repeat sends all the totals, if there are any.
func (r *rejections) repeat() error {
	r.mu.Lock()
	totals := slices.Clone(r.totals)
	r.mu.Unlock()
	if len(totals) == 0 {
		return nil
	}
	return control.Publish(r.conn, r.worker.RejectedSubject(), totals)
}
