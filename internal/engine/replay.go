package engine

import (
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

// replay keeps a dead task's successor from emitting a window or a total a second time, under continue.
//
// The successor has the checkpoint's state, from which the dead task may have emitted since. So a task
// with keyed state sends an emission ahead of whatever Tick or EndEpoch emits, as a spout does its
// frontier. Its successor makes those calls again before any other, and discards what they emit.
type replay struct {
	// owed holds the calls that have yet to be made again.
	owed wire.Emission
	// muted is set while one of them is concluded.
	muted bool
}

// announceEmission comes before the results of a call of Tick or EndEpoch are sent.
func (p *pair[In, Out]) announceEmission(inv *invocation[Out]) {
	if p.memory == nil || !p.w.frontiers.on {
		return
	}
	e := wire.Emission{Ticked: inv.epoch}
	if inv.call.Scope().EndsEpoch {
		_, last := p.in.peek()
		at := p.stats.Watermark
		e = wire.Emission{Ended: inv.epoch, Watermark: wire.Nanos(at), Timed: !at.IsZero(), Last: last && !p.in.resumes()}
	}
	p.w.frontiers.emit(p.id, e)
}

// stepReplay makes the next call that is owed, and reports whether there was one.
func (p *pair[In, Out]) stepReplay() bool {
	owed := &p.replay.owed
	switch {
	case owed.Ticked > p.w.restored && p.user.ticker != nil:
		owed.Ticked, p.replay.muted = 0, true
		p.tick()
	case owed.Ended > p.w.restored && p.user.ender != nil:
		owed.Ended, p.replay.muted = 0, true
		if at := time.Unix(0, owed.Watermark); owed.Timed && at.After(p.stats.Watermark) {
			p.stats.Watermark = at
		}
		p.hadFinished = p.hadFinished || owed.Last
		p.callEndEpoch(bolt.Epoch{Number: p.in.marks.open - 1, Last: owed.Last, Repeat: true})
	default:
		return false
	}
	p.replay.muted = false
	return true
}

// discardRepeat ends a muted call. What it has emitted may have been lost on its way the first time.
// Running state is the exception, since the next epoch brings it again.
func (p *pair[In, Out]) discardRepeat(inv *invocation[Out], parts []wire.Ticket) {
	if inv.call.Scope().Cumulative && !p.hadFinished {
		return
	}
	for i, part := range parts {
		if p.heirs.eldest[i] != 0 {
			p.harm(p.in.marks.open, perfguard.Damage{From: part.Seq, Loss: 1})
		}
	}
}
