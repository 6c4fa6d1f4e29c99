package engine

import (
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
)

// epochs is a pair's progress through ticks and the ends of epochs. Each flag is set before the
// call that it stands for, so that a call that hangs is not made again.
type epochs struct {
	// latest is the newest epoch that the bolt has seen a tuple of.
	latest uint64
	// tickFrom and endFrom are the first epochs that the bolt's input has spoken for since it last
	// ticked, and since it last ended an epoch.
	tickFrom, endFrom uint64
	// restUntil keeps an EndEpoch that is slow against the epoch from taking all the task's time.
	restUntil deadline.Instant

	nextTick    deadline.Instant
	tickEmitted bool
	lastTicked  bool

	releasing bool // the open epoch is settled, and its results are leaving the shadow store
	ended     bool // the bolt has heard of the open epoch's end
	closing   bool
}

// stepEpoch takes one step towards ending an epoch whose input is complete, if it can.
func (p *pair[In, Out]) stepEpoch() bool {
	epoch := p.in.marks.open
	_, last := p.in.marks.peek()
	switch {
	case p.shadow != nil && !p.releasing:
		damage, _ := p.in.marks.peek()
		p.releasing = p.shadow.settle(epoch, damage.Then(p.damage[epoch]))
		return p.releasing
	case p.shadow != nil && p.releaseNext():
	case last && p.user.ticker != nil && !p.lastTicked:
		p.lastTicked = true
		p.tick()
	case p.user.ender != nil && !p.ended && (last || p.now >= p.restUntil):
		p.ended = true
		p.callEndEpoch(bolt.Epoch{Number: epoch, Last: last})
	default:
		p.releasing, p.ended = false, false
		p.closing = p.in.endEpoch(p.user.aggregates())
	}
	return true
}

func (p *pair[In, Out]) callEndEpoch(e bolt.Epoch) {
	ender, from, began := p.user.ender, p.endFrom, p.now
	p.endFrom = e.Number + 1
	p.emitRootless(from, e.Number, func(c *bolt.Call[Out]) error { return ender.EndEpoch(c, e) })
	if took := p.now.Sub(began); took > p.w.program.spec.Epoch/2 {
		p.restUntil = p.now.Add(took)
	}
}

// absorb notes that the bolt is given a tuple that speaks for the epochs from the given one on.
func (p *pair[In, Out]) absorb(from uint64) {
	p.tickFrom, p.endFrom = min(p.tickFrom, from), min(p.endFrom, from)
}

// emitRootless makes a call whose emits speak for the epochs from and to.
func (p *pair[In, Out]) emitRootless(from, to uint64, f func(*bolt.Call[Out]) error) (emitted bool) {
	err := p.callRootless(p.rootless(from), to, f)
	inv := p.inline
	// A call that failed may not have come as far as saying that it was cumulative.
	if inv.call.Scope().Cumulative || err != nil {
		inv.header.Seq = 1
	}
	before := p.stats.Emitted
	p.conclude(inv, err)
	p.reset(inv)
	p.flush()
	return p.stats.Emitted > before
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
	p.tickEmitted = p.emitRootless(from, p.tickFrom, p.user.ticker.Tick)
	// Ticks keep their phase. Those that fell due meanwhile are skipped, so that a slow Tick
	// cannot starve the input.
	if period, behind := p.c.Calls.Tick, p.now.Sub(p.nextTick); behind >= 0 {
		p.nextTick = p.nextTick.Add((behind/period + 1) * period)
	}
}

// releaseNext hands the next result of a settled epoch to the sink, and reports whether there was one.
func (p *pair[In, Out]) releaseNext() bool {
	for !p.saturated() {
		r, released, ok := p.shadow.take()
		if !ok {
			break
		}
		if released || p.user.withheld != nil {
			h := p.rootless(r.From)
			h.Level = r.Level
			p.launch(&attempt[In]{header: h, epoch: p.in.marks.open, value: r.Value.value, lease: p.lease(), withheld: !released, settled: true})
		}
		if p.c.Calls.Waits == 0 {
			return true
		}
	}
	return !p.in.complete()
}
