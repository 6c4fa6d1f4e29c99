package exchange

import (
	"fmt"

	"github.com/gale-stream/gale/internal/wire"
)

var errPileFull = fmt.Errorf("tuples were dropped, because %d were waiting for an epoch to end and a live spout cannot wait; %s", MaxDetached, byWeight)

// pile bounds the tuples that wait for their epoch and may have no roots, so that no spout's window does: all that are
// in or behind a detached bolt, and elsewhere the large ones. At [MaxDetached] it acts as a full shadow store does. It
// pauses the waiting spouts, which go on cutting epochs, and behind a detached bolt it drops the tuples of live ones.
type pile struct {
	weight int
	paused bool
}

// piled returns the weight for which a batch counts in a pile.
func (p *Port) piled(e *Envelope) int {
	switch {
	case p.task.Component.Aside:
		return e.Headers.Len() + e.extra
	case e.hard: // it has a root, and soon expires
		return 0
	}
	return e.extra
}

// add takes account of a batch that is to be parked, and reports whether any of its tuples is left.
func (pl *pile) add(p *Port, e *Envelope) (left bool) {
	weight := p.piled(e)
	if weight > 0 && pl.weight >= MaxDetached {
		if p.task.Component.Aside && !p.dropLive(e) {
			return false
		}
		pl.pause(p, true) // each time, since a spout's task may have been replaced
	}
	pl.weight += weight
	return true
}

// remove takes account of the batches whose epoch has opened.
func (pl *pile) remove(p *Port, batches []Message) {
	for _, m := range batches {
		pl.weight -= p.piled(m.Head())
	}
	if pl.paused && pl.weight < MaxDetached {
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
