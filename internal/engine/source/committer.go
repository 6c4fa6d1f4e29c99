package source

import (
	"maps"
	"sync"
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/base/wake"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/spout"
)

// commitPatience is how long a spout's last Commit is tried.
const commitPatience = 10 * time.Second

// committer calls a spout's Commit, on a goroutine of its own, as checkpoints commit.
type committer struct {
	task      *task.Task
	user      spout.Committer
	committed wake.Signal
	done      chan struct{}

	mu      sync.Mutex
	pending queue.FIFO[receipt]
}

// receipt is what a spout may acknowledge once an epoch has committed.
type receipt struct {
	epoch     uint64
	last      bool
	positions spout.Positions
}

func newCommitter(t *task.Task, user spout.Committer) *committer {
	return &committer{task: t, user: user, committed: wake.NewSignal(), done: make(chan struct{})}
}

func (c *committer) add(r receipt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.pending.Len(); n == recovery.MaxUncommittedSaves { // a later receipt covers an earlier one
		c.pending.Truncate(n - 1)
	}
	c.pending.Push(r)
}

// latest returns the newest receipt that has committed, or else r.
func (c *committer) latest(r receipt) receipt {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.pending.Len() > 0 && c.pending.All()[0].epoch <= c.task.Env.Saver.Committed() {
		r = c.pending.Pop()
	}
	return r
}

func (c *committer) run() {
	defer close(c.done)
	ctx, outage := c.task.Env.Context(), c.task.NewOutage("acknowledging")
	var due receipt
	var acknowledged spout.Positions
	var again, giveUp <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-giveUp:
			c.task.Log().Warn("the spout ends without its last acknowledgement, so its source may deliver those records again")
			return
		case <-c.committed:
		case <-again:
		}
		due = c.latest(due)
		if due.last && giveUp == nil {
			giveUp = time.After(commitPatience)
		}
		if !maps.Equal(due.positions, acknowledged) {
			if err := guard.Call(func() error { return c.user.Commit(ctx, maps.Clone(due.positions)) }); err != nil {
				again = time.After(outage.Failed(err))
				continue
			}
			outage.End()
			acknowledged = due.positions
		}
		if due.last {
			return
		}
	}
}
