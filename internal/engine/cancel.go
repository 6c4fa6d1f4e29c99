package engine

import (
	"maps"

	"github.com/gale-stream/gale/internal/wire"
)

// maxCancelled bounds what a task remembers of one gate task's decided forks. Forgetting one only
// wastes a call, since the gate ignores the result.
const maxCancelled = 1 << 14

// member is a role that can stand in a branch.
type member interface {
	// cancelForks drops the work of forks that have been decided. It also runs during a call.
	cancelForks(c *wire.Cancel)
}

// cancellations is what a task in a branch knows of decided forks, by gate task.
type cancellations map[wire.TaskID]*decided

type decided struct {
	floor uint64
	above map[uint64]struct{}
	kept  int // the size of above after it was last pruned
}

func (cs *cancellations) add(c *wire.Cancel) {
	if *cs == nil {
		*cs = cancellations{}
	}
	d := (*cs)[c.Owner]
	if d == nil {
		d = &decided{above: map[uint64]struct{}{}}
		(*cs)[c.Owner] = d
	}
	d.floor = max(d.floor, c.Floor)
	if len(d.above) > 2*d.kept {
		maps.DeleteFunc(d.above, func(seq uint64, _ struct{}) bool { return seq < d.floor })
		if len(d.above) > maxCancelled {
			clear(d.above)
		}
		d.kept = len(d.above)
	}
	for _, seq := range c.Seqs {
		if seq >= d.floor {
			d.above[seq] = struct{}{}
		}
	}
}

func (cs cancellations) has(h *wire.Header) bool {
	d := cs[h.Owner]
	if d == nil {
		return false
	}
	_, listed := d.above[h.Seq]
	return listed || h.Seq < d.floor
}

func (p *pair[In, Out]) cancelForks(c *wire.Cancel) {
	p.cancelled.add(c)
	cancel := func(inv *invocation[Out]) {
		if inv.running && !inv.decided && p.cancelled.has(&inv.header) {
			inv.decided = true
			inv.call.Scope().Cancel()
			p.stats.Cancelled++
		}
	}
	cancel(p.inline)
	for inv := range p.flying {
		cancel(inv)
	}
}

// sendCancel tells the workers that run a gate's branches of the forks that it has decided.
func (t *task) sendCancel() {
	if len(t.cancel.Seqs) == 0 {
		return
	}
	t.cancel.Owner = t.id
	var msg []byte
	for _, worker := range t.w.hosts[t.c.id] {
		if worker == t.w.self {
			t.w.cancelForks(&t.cancel)
			continue
		}
		if msg == nil {
			msg = (&wire.Control{Cancel: &t.cancel}).Encode()
		}
		t.w.network.Send(worker, true, msg)
	}
	t.cancel.Seqs = t.cancel.Seqs[:0]
}

// cancelForks goes round the mailboxes, because a task that is in a call does not read its own.
func (w *Worker) cancelForks(c *wire.Cancel) {
	for _, inside := range w.owners[c.Owner].members {
		for i := range inside.Parallelism {
			if t := w.tasks[inside.task(i)]; t != nil {
				t.mu.Lock()
				t.role.(member).cancelForks(c)
				t.mu.Unlock()
			}
		}
	}
}
