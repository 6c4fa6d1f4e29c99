package exchange

import (
	"fmt"

	"github.com/gale-stream/gale/internal/wire"
)

var errPileFull = fmt.Errorf("tuples were dropped, because %d were waiting for an epoch to end and a live spout cannot wait", MaxDetached)

// pile bounds the tuples that wait for their epoch at a task in or behind a detached bolt. They have no roots, so no
// spout's window does. At [MaxDetached] it acts as a full shadow store does: it drops the tuples of live spouts, and
// pauses the other spouts, which go on cutting epochs.
type pile struct {
	tuples int
	paused bool
}

// add takes account of a batch that is to be parked, and reports whether any of its tuples is left.
func (pl *pile) add(p *Port, e *Envelope) (left bool) {
	if !p.task.Component.Aside {
		return true
	}
	if pl.tuples >= MaxDetached {
		if !p.dropLive(e) {
			return false
		}
		pl.pause(p, true) // each time, since a spout's task may have been replaced
	}
	pl.tuples += e.Headers.Len()
	return true
}

// remove takes account of the batches whose epoch has opened.
func (pl *pile) remove(p *Port, batches []Message) {
	if !p.task.Component.Aside {
		return
	}
	for _, m := range batches {
		pl.tuples -= m.Head().Headers.Len()
	}
	if pl.paused && pl.tuples < MaxDetached {
		pl.pause(p, false)
	}
}

func (pl *pile) pause(p *Port, paused bool) {
	pl.paused = paused
	for _, spout := range p.task.Component.Spouts {
		for i := 0; !spout.Live && i < spout.Parallelism; i++ {
			to := spout.Task(i)
			p.x.Tell(to, &wire.Control{Pause: &wire.Pause{From: p.task.ID, To: to, Full: paused}})
		}
	}
}

// dropLive fails the tuples of a batch that derive from live spouts, and reports whether any other is left.
func (p *Port) dropLive(e *Envelope) (left bool) {
	for i, h := range e.Headers.From(e.Next) {
		switch {
		case h.Token == 0:
		case p.x.graph.Components[h.Source].Live:
			p.Fail(&h, e.Epoch, errPileFull)
			e.void(i)
		default:
			left = true
		}
	}
	return left
}
