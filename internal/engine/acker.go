package engine

import (
	"maps"
	"sync"
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/spout"
)

// ackPatience is how long a spout's last Commit is tried.
const ackPatience = 10 * time.Second

// acker calls a spout's Commit, on a goroutine of its own, as checkpoints commit.
type acker struct {
	t       *task
	user    spout.Committer
	changed chan struct{}
	done    chan struct{}

	mu      sync.Mutex
	pending fifo[receipt]
}

// receipt is what a spout may acknowledge once an epoch has committed.
type receipt struct {
	epoch     uint64
	last      bool
	positions spout.Positions
}

func newAcker(t *task, user spout.Committer) *acker {
	return &acker{t: t, user: user, changed: make(chan struct{}, 1), done: make(chan struct{})}
}

func (a *acker) add(epoch uint64, last bool, positions spout.Positions) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if n := a.pending.len(); n == maxSaves { // a later receipt covers an earlier one
		a.pending.truncate(n - 1)
	}
	a.pending.push(receipt{epoch: epoch, last: last, positions: positions})
}

// latest returns the newest receipt that has committed, or else r.
func (a *acker) latest(r receipt) receipt {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.pending.len() > 0 && a.pending.all()[0].epoch <= a.t.w.saver.committed.Load() {
		r = a.pending.pop()
	}
	return r
}

func (a *acker) run() {
	defer close(a.done)
	ctx, trouble := a.t.w.ctx, outage{t: a.t, what: "acknowledging"}
	var due receipt
	var acknowledged spout.Positions
	var again, giveUp <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-giveUp:
			a.t.w.log.Warn("the spout ends without its last acknowledgement, so its source may deliver those records again", "component", a.t.c.Name)
			return
		case <-a.changed:
		case <-again:
		}
		if due = a.latest(due); due.last && giveUp == nil {
			giveUp = time.After(ackPatience)
		}
		if !maps.Equal(due.positions, acknowledged) {
			if err := guard.Call(func() error { return a.user.Commit(ctx, maps.Clone(due.positions)) }); err != nil {
				again = time.After(trouble.failed(err))
				continue
			}
			trouble.ended()
			acknowledged = due.positions
		}
		if due.last {
			return
		}
	}
}
