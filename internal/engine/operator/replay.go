package operator

import (
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

// replay is the [trigger] that keeps a dead task's replacement from emitting a window or a total a second
// time, under [recovery.Continue].
//
// The replacement has the checkpoint's state, from which the dead task may have emitted since. So a task
// with keyed state sends its frontier ahead of whatever Tick, EndEpoch or OnTimer emits, as a spout does. Its
// replacement makes those calls again before any other, and discards what they emit.
//
// That does not cover what a later tuple has made the dead task emit. So a task also announces what its calls have emitted
// and taken out of the state, and its replacement drops each key that still has any of that.
type replay struct {
	pair *pair
	// owed holds the calls that have yet to be made again.
	owed wire.Emission
	// muted is set during one of them.
	muted bool
	// executed is the latest epoch for which the output of Execute has been announced.
	executed uint64
	// spent holds the marks of what the dead task has taken out of the state, and no call has taken out again.
	spent map[uint64]bool
	marks []uint64 // a buffer
}

// announce comes before the results of a call without a tuple are sent, or those of a shaped bolt's Execute.
func (r *replay) announce(inv *invocation) {
	p := r.pair
	if p.state == nil {
		return
	}
	at := p.Stats.Watermark
	e := wire.Emission{Ended: inv.epoch, Watermark: wire.Nanos(at), Timed: !at.IsZero()}
	switch {
	case inv.timers > 0:
		e.Clock, e.Last = p.timers.clock, p.timers.flush
	case inv.scope.EndsEpoch:
		m := p.in.Marker()
		e.Last = m.Last && !m.Resumes
	case inv.scope.Gathered:
		e = wire.Emission{Ticked: inv.epoch}
	case inv.epoch <= r.executed:
		return
	default:
		r.executed = inv.epoch
	}
	p.Env.Peers.Emitted(p.ID, e)
}

// announceSpent comes before the results of the calls in the port's split are sent. Those are numbered from first.
func (r *replay) announceSpent(first, end int32, own bool) {
	p := r.pair
	r.marks = p.state.Spent(r.marks[:0], func(call int32) bool {
		return own || call >= first && call < end && p.Port.Split.HasChildren(int(call-first))
	})
	if len(r.marks) > 0 {
		p.Env.Peers.Spent(p.ID, p.in.Epoch(), r.marks)
	}
}

func (r *replay) alarm() deadline.Instant { return deadline.Never }

func (r *replay) step() bool {
	p, owed := r.pair, &r.owed
	switch restored := p.Env.Origin.Restored; {
	case owed.Ticked > restored && p.user.ticker != nil:
		owed.Ticked, r.muted = 0, true
		p.ticker.tick()
	case owed.Ended > restored && (p.user.ender != nil || p.timers != nil):
		r.muted = true
		r.stepEnd()
	case len(r.spent) > 0:
		p.state.dropSpent(r.spent, p.in.Epoch())
		r.spent = nil
	default:
		return false
	}
	r.muted = false
	return true
}

// stepEnd fires a stride of the timers that the dead task may have fired, or else calls EndEpoch.
func (r *replay) stepEnd() {
	p, owed := r.pair, &r.owed
	if at := time.Unix(0, owed.Watermark); owed.Timed && at.After(p.Stats.Watermark) {
		p.Stats.Watermark = at
	}
	p.epochs.hadFinished = p.epochs.hadFinished || owed.Last
	if p.timers != nil {
		p.timers.clock = owed.Clock
		if p.timers.owe(owed.Last); p.timers.stride() {
			return
		}
	}
	if owed.Ended = 0; p.user.ender != nil {
		p.callEndEpoch(bolt.Epoch{Number: p.in.Epoch() - 1, Last: owed.Last, Repeat: true})
	}
}

// discard ends a muted call, whose parts are the port's split. What it has emitted may have been lost on its
// way the first time. Running state is the exception, since the next epoch brings it again.
func (r *replay) discard(scope *call.Scope, parts []wire.Ticket) {
	p := r.pair
	for _, mark := range p.state.Spent(nil, func(int32) bool { return true }) {
		delete(r.spent, mark)
	}
	if scope.Cumulative && !p.epochs.hadFinished {
		return
	}
	for i, part := range parts {
		if p.Port.Split.HasChildren(i) {
			p.Port.AddDamage(p.in.Epoch(), perfguard.Damage{From: part.Seq, Loss: 1})
		}
	}
}
