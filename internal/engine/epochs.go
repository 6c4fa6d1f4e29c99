package engine

import (
	"errors"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/outbox"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

// epochs is a pair's progress through ticks and the ends of epochs. Each flag is set before the
// call that it stands for, so that a call that hangs is not made again.
type epochs struct {
	// latest is the newest epoch that the bolt has seen a tuple of.
	latest uint64
	// tickFrom and endFrom are the first epochs that the bolt's input has spoken for since it last
	// ticked, and since it last ended an epoch.
	tickFrom, endFrom uint64
	// unticked is the checkpoint's tickFrom, or 0.
	unticked uint64
	// restUntil keeps an EndEpoch that is slow against the epoch from taking all the task's time.
	restUntil deadline.Instant
	// endCalls and endWatermark are the pair's figures as of the latest EndEpoch.
	endCalls     uint64
	endWatermark time.Time
	horizon      time.Time
	holding      holding

	nextTick    deadline.Instant
	tickEmitted bool
	lastTicked  bool

	isSealed bool // the open epoch is settled, and its results are leaving the shadow store
	ended    bool // the bolt has heard of the end of the epoch that is ending
	// endAgain is when EndEpoch is tried again during an outage, and 0 otherwise.
	endAgain deadline.Instant
	outage   outage

	// hadFinished is set if an earlier run of the task has ended the last epoch.
	hadFinished bool
	passedLast  bool
	closing     bool
	// lost holds the epochs whose work on keyed state went with the task that this one replaces.
	lost perfguard.Span
}

// eventTime is how far that has come at the end of an epoch.
type eventTime struct{ watermark, horizon time.Time }

// reached returns the event time of the pair's input.
func (p *pair[In, Out]) reached() eventTime { return eventTime{p.stats.Watermark, p.horizon} }

// told returns the event time that the bolt sees. A shadowed sink's input may be many epochs ahead
// of what it has been given.
func (p *pair[In, Out]) told() eventTime {
	if p.shadow != nil {
		return p.shadow.released
	}
	return p.reached()
}

// stepEpoch takes one step towards ending an epoch whose input is complete, if it can.
func (p *pair[In, Out]) stepEpoch() bool {
	passage, last := p.in.peek()
	e := bolt.Epoch{Number: p.in.marks.open, Last: last, Resumes: last && p.in.resumes()}
	p.stats.Watermark, p.horizon = passage.Watermark.Advance(p.stats.Watermark), passage.Horizon.Advance(p.horizon)
	switch {
	case p.hadFinished:
	case p.shadow == nil:
		if done, moved := p.stepEnd(e); !done {
			return moved
		}
	case !p.isSealed:
		passage.Damage = passage.Damage.Then(p.damage[e.Number])
		p.isSealed = p.shadow.settle(e, p.reached(), passage)
		return p.isSealed
	case !p.w.saver.durable && p.shadow.sealed.len() > 0:
		return false
	}
	p.isSealed, p.passedLast = false, last
	passage.Watermark = p.holdBack(passage.Watermark)
	p.provenance.stamp(&passage)
	p.in.endEpoch(passage, last, p.aggregates())
	p.checkpoint(e.Number, last)
	return true
}

// stepEnd takes one step towards telling the bolt that an epoch has ended. It reports whether that is
// done, and whether anything has happened.
func (p *pair[In, Out]) stepEnd(e bolt.Epoch) (done, moved bool) {
	switch {
	case e.Last && p.user.ticker != nil && !p.lastTicked:
		p.lastTicked = true
		p.tick()
	case p.now < p.endAgain:
		return false, false
	case p.user.ender != nil && !p.ended && (e.Last || p.now >= p.restUntil || p.owesEnd()):
		p.ended, p.endAgain = true, 0
		p.callEndEpoch(e)
	default:
		p.ended = false
		return true, true
	}
	return false, true
}

func (p *pair[In, Out]) callEndEpoch(e bolt.Epoch) {
	ender, from, began := p.user.ender, min(p.endFrom, e.Number), p.now
	p.endFrom = e.Number + 1
	unavailable, mailer := false, p.inline.mailer
	err := p.callRootless(p.rootless(from), e.Number, func(c *bolt.Call[Out]) error {
		(*call.Of[Out])(c).Scope().EndsEpoch = true
		mailer.releases(outbox.Call{Writer: e.Writer, Epoch: e.Number, Index: outbox.EndEpoch})
		err := ender.EndEpoch(c, e)
		unavailable = errors.Is(err, bolt.ErrUnavailable) // which calls the error's methods
		return err
	})
	if unavailable && !e.Repeat {
		p.undo(p.inline)
		p.reset(p.inline)
		p.endFrom, p.ended, p.endAgain = from, false, p.now.Add(p.outage.failed(err))
		return
	}
	if p.outage.ended(); err == nil {
		p.holding.declared = p.inline.call.Scope().Held
	}
	p.concludeGathered(err)
	p.endCalls, p.endWatermark = p.stats.Calls, p.told().watermark
	if took := p.now.Sub(began); took > p.w.program.spec.Epoch/2 {
		p.restUntil = p.now.Add(took)
	}
}

// owesEnd reports whether the epoch must not be merged into the next, because it has brought the bolt
// something that a checkpoint or a release takes to be dealt with. Such epochs cannot pile up for
// ever: once the spouts' windows are full, the later ones bring nothing.
func (p *pair[In, Out]) owesEnd() bool {
	relied := p.shadow != nil || p.memory != nil || p.w.saver.on && (p.c.Kind == spec.Sink || p.w.rewinds)
	return relied && (p.stats.Calls > p.endCalls || p.told().watermark.After(p.endWatermark))
}

// absorb notes that the bolt is given a tuple that speaks for the epochs from the given one on.
func (p *pair[In, Out]) absorb(from uint64) {
	p.tickFrom, p.endFrom = min(p.tickFrom, from), min(p.endFrom, from)
}

// concludeGathered concludes a call of Tick or EndEpoch, and reports whether anything was emitted.
func (p *pair[In, Out]) concludeGathered(err error) (emitted bool) {
	inv := p.inline
	scope := inv.call.Scope()
	if p.memory == nil {
		p.provenance.noteSpans(scope, p.w.restored)
	}
	// A call that failed may not have come as far as saying that it was cumulative.
	cumulative := scope.Cumulative || err != nil
	if cumulative {
		inv.header.Seq = 1
	}
	inv.parts = append(inv.parts, inv.header.Ticket)
	for _, first := range scope.Spans {
		if cumulative {
			first = 1
		}
		inv.parts = append(inv.parts, wire.Ticket{Seq: first, Token: wire.FullToken})
		inv.header.Seq = min(inv.header.Seq, first) // for a rejection, which is of all parts
	}
	for _, m := range scope.Misfits {
		p.fail(&wire.Header{Ticket: inv.parts[m.Call], Terms: inv.header.Terms}, inv.epoch, m.Err)
	}
	before := p.stats.Emitted
	p.conclude(inv, err)
	p.reset(inv)
	p.flush()
	if emitted = p.stats.Emitted > before; emitted {
		p.w.activity.note()
	}
	return emitted
}

func (p *pair[In, Out]) tickDue() bool {
	if p.user.ticker == nil {
		return false
	}
	if p.nextTick == deadline.Never {
		p.nextTick = p.now.Add(p.c.Calls.Tick)
	}
	return p.now >= p.nextTick && !p.tickHeld()
}

// tickHeld reports whether a tick would add to a queue that is already overdrawn.
func (p *pair[In, Out]) tickHeld() bool { return p.tickEmitted && p.blocked() }

func (p *pair[In, Out]) tick() {
	from := p.tickFrom
	p.tickFrom = max(p.latest, p.in.marks.open)
	p.holding.tickCalls, p.holding.tickWatermark, p.holding.restored = p.stats.Calls, p.holding.passed, false
	p.tickEmitted = p.concludeGathered(p.callRootless(p.rootless(from), p.tickFrom, p.user.ticker.Tick))
	// Ticks keep their phase. Those that fell due meanwhile are skipped, so that a slow Tick
	// cannot starve the input.
	if period, behind := p.c.Calls.Tick, p.now.Sub(p.nextTick); behind >= 0 {
		p.nextTick = p.nextTick.Add((behind/period + 1) * period)
	}
}
