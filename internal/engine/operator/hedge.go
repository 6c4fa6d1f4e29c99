package operator

import (
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/perfguard"
)

// hedges is the [trigger] that sends an I/O bolt's slow calls a second time. A call and its hedge are twins
// while both may still give the tuple its outcome.
type hedges[In, Out any] struct {
	pair   *pair[In, Out]
	policy timing.Hedger
	// unhedged holds the first calls that have no hedge, oldest first. Some are over.
	unhedged queue.FIFO[firstCall[In, Out]]
}

type firstCall[In, Out any] struct {
	attempt attempt[In]
	inv     *invocation[Out]
	number  uint64
}

// over reports whether the call's result is no longer awaited. Its invocation may then be another call's.
func (c firstCall[In, Out]) over() bool { return c.inv.number != c.number || c.inv.fate != undecided }

// begin records the start of a first call.
func (h *hedges[In, Out]) begin(inv *invocation[Out], a *attempt[In]) {
	if h.unhedged.Len() > 2*len(h.pair.flying) {
		h.unhedged.DeleteFunc(firstCall[In, Out].over)
	}
	inv.number = h.policy.Begin(h.pair.Now)
	h.unhedged.Push(firstCall[In, Out]{*a, inv, inv.number})
}

func (h *hedges[In, Out]) alarm() deadline.Instant {
	p := h.pair
	for h.unhedged.Len() > 0 && h.unhedged.All()[0].over() {
		h.unhedged.Drop(1)
	}
	overloaded := 4*len(p.flying) >= 3*p.Component.Calls.Waits || p.hasInput() || p.Port.Blocked(false)
	if h.unhedged.Len() == 0 || overloaded {
		return deadline.Never
	}
	return h.policy.Due(h.unhedged.All()[0].inv.call.Scope().Start, p.Now)
}

func (h *hedges[In, Out]) step() bool {
	p := h.pair
	if h.alarm() > p.Now {
		return false
	}
	first := h.unhedged.Pop()
	a := &first.attempt
	if a.header.Hard && !h.policy.Worthwhile(a.header.Deadline.Sub(p.Now), a.lease) {
		return true
	}
	h.policy.Spend()
	p.Stats.Hedges++
	a.header.Spend(p.Component.ID, p.Now.Sub(first.inv.call.Scope().Start))
	hedge := p.spareInvocation()
	hedge.call.SetHedge(true)
	hedge.twin, first.inv.twin = first.inv, hedge
	p.fly(hedge, a)
	return true
}

// end follows a call that has returned or hung, before its tuple is given an outcome. Of twins, the first to be
// confirmed wins, and one that fails or is rejected leaves the tuple to the other.
func (h *hedges[In, Out]) end(inv *invocation[Out], err error) {
	p, scope := h.pair, inv.call.Scope()
	answered, confirmed := inv.fate == undecided && err == nil, false
	if answered {
		_, confirmed = perfguard.Judge(scope.PTuple, perfguard.InnerPTuple{Achieved: scope.Achieved})
		confirmed = confirmed && isLevel(scope.Achieved)
	}
	if inv.number != 0 {
		h.policy.End(inv.number, p.Now, answered)
		inv.number = 0
	} else if confirmed {
		p.Stats.HedgesWon++
	}
	switch twin := inv.leaveTwin(); {
	case twin == nil:
	case confirmed:
		p.dismiss(twin)
	default:
		inv.fate = decided
	}
}

// leaveTwin parts a call from its twin, and returns the twin, or nil.
func (inv *invocation[Out]) leaveTwin() *invocation[Out] {
	twin := inv.twin
	if twin != nil {
		inv.twin, twin.twin = nil, nil
	}
	return twin
}
