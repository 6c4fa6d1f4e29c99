package exchange

import (
	"slices"

	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// reach is where the tuples that a gate or a port owns may be.
type reach struct {
	components []*graph.Component
	workers    []int
}

// reachOf returns a component's reach, which is empty unless it cancels tuples.
func reachOf(g *graph.Graph, c *graph.Component) reach {
	if !c.Source.Port {
		return reach{components: c.Members, workers: c.BranchWorkers}
	}
	var r reach
	for _, holder := range c.Downstream {
		if holder.Kind != spec.Spout && !holder.InBranch() { // a gate cancels its own branches
			r.components, r.workers = append(r.components, holder), append(r.workers, g.Placement[holder.First:][:holder.Parallelism]...)
		}
	}
	slices.Sort(r.workers)
	r.workers = slices.Compact(r.workers)
	return r
}

// CancelFork tells the tasks that may hold a gate's or a port's tuples, at the next flush, that a fork or a root has
// been decided, and so have all below floor.
func (p *Port) CancelFork(seq, floor uint64) {
	p.cancel.Seqs, p.cancel.Floor = append(p.cancel.Seqs, seq), floor
}

func (p *Port) flushCancel() {
	if len(p.cancel.Seqs) == 0 {
		return
	}
	p.cancel.Owner = p.task.ID
	var msg []byte
	for _, worker := range p.x.reaches[p.task.Component.ID].workers {
		if worker == p.x.graph.Self {
			p.x.cancelForks(&p.cancel)
			continue
		}
		if msg == nil {
			msg = (&wire.Control{Cancel: &p.cancel}).Encode()
		}
		p.x.cfg.Network.Send(worker, true, msg)
	}
	p.cancel.Seqs = p.cancel.Seqs[:0]
}

// cancelForks bypasses the mailboxes, because a task that is in a call does not read its own.
func (x *Exchange) cancelForks(c *wire.Cancel) {
	for _, holder := range x.reaches[x.graph.ByTask[c.Owner].ID].components {
		for _, p := range x.local[holder.ID] {
			p.task.Lock()
			p.handlers.Canceller.CancelForks(c)
			p.task.Unlock()
		}
	}
}

// InspectDownstream has a spout's tasks downstream, in this worker, give up and report what is overdue. It goes
// backwards, so that a gate hears from its branches first.
func (p *Port) InspectDownstream() {
	for _, c := range slices.Backward(p.task.Component.Downstream) {
		for i := 0; c.Kind != spec.Spout && i < len(p.x.local[c.ID]); i++ {
			p.x.local[c.ID][i].task.InspectNow()
		}
	}
}
