package exchange

import "github.com/gale-stream/gale/internal/wire"

// CancelFork tells the tasks in a gate's branches, at the next flush, that a fork has been decided, and
// so have all below floor.
func (p *Port) CancelFork(seq, floor uint64) {
	p.cancel.Seqs, p.cancel.Floor = append(p.cancel.Seqs, seq), floor
}

func (p *Port) flushCancel() {
	if len(p.cancel.Seqs) == 0 {
		return
	}
	p.cancel.Owner = p.task.ID
	var msg []byte
	for _, worker := range p.task.Component.BranchWorkers {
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
	for _, member := range x.graph.ByTask[c.Owner].Members {
		for _, p := range x.local[member.ID] {
			p.task.Lock()
			p.handlers.Canceller.CancelForks(c)
			p.task.Unlock()
		}
	}
}
