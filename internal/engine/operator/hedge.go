package operator

import (
	"cmp"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/perfguard"
)

// hedges is the [trigger] that sends an I/O bolt's slow calls again. A call and its hedges are rivals
// while each may still give the tuple its outcome.
type hedges struct {
	pair   *pair
	policy timing.Hedger
	// watched holds the first calls that may get a hedge, in the order in which that falls due. Some are over.
	watched queue.FIFO[firstCall]
}

type firstCall struct {
	attempt attempt
	inv     *invocation
	number  uint64
	// hedges counts those that it has had, and latest is when the last call on its tuple began.
	hedges int
	latest deadline.Instant
}

// over reports whether the call's result is no longer awaited. Its invocation may then be another call's.
func (c firstCall) over() bool { return c.inv.number != c.number || c.inv.fate != undecided }

// begin records the start of a first call.
func (h *hedges) begin(inv *invocation, a *attempt) {
	if h.watched.Len() > 2*len(h.pair.flying) {
		h.watched.DeleteFunc(firstCall.over)
	}
	inv.number = h.policy.Begin(h.pair.Now)
	h.watched.Push(firstCall{attempt: *a, inv: inv, number: inv.number, latest: h.pair.Now})
}

func (h *hedges) alarm() deadline.Instant {
	p := h.pair
	for h.watched.Len() > 0 && h.watched.All()[0].over() {
		h.watched.Drop(1)
	}
	overloaded := 4*len(p.flying) >= 3*p.Component.Calls.Waits || p.hasInput() || p.Port.Blocked(false)
	if h.watched.Len() == 0 || overloaded {
		return deadline.Never
	}
	return h.policy.Due(h.watched.All()[0].latest, p.Now)
}

func (h *hedges) step() bool {
	p := h.pair
	if h.alarm() > p.Now {
		return false
	}
	first := h.watched.Pop()
	a := &first.attempt
	if a.header.Hard && !h.policy.Worthwhile(a.header.Deadline.Sub(p.Now), a.lease) {
		return true
	}
	h.policy.Spend()
	p.Stats.Hedges++
	a.header.Spend(p.Component.ID, p.Now.Sub(first.inv.scope.Start))
	hedge := p.spareInvocation()
	hedge.scope.Hedge, a.values, a.at = true, first.inv.call.Input, 0
	hedge.rival, first.inv.rival = cmp.Or(first.inv.rival, first.inv), hedge
	p.fly(hedge, a)
	first.hedges, first.latest = first.hedges+1, p.Now
	if first.hedges < h.policy.PerCall() {
		h.watched.Push(first)
	}
	return true
}

// end follows a call that has returned or hung, before its tuple is given an outcome. Of rivals, the first to be
// confirmed wins, and one that fails or is rejected leaves the tuple to the others.
func (h *hedges) end(inv *invocation, err error) {
	p, scope := h.pair, inv.scope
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
	switch rival := inv.leaveRivals(); {
	case rival == nil:
	case confirmed:
		p.dismiss(rival)
	default:
		inv.fate = decided
	}
}

// leaveRivals takes a call out of its ring of rivals, and returns one of those, or nil.
func (inv *invocation) leaveRivals() *invocation {
	next := inv.rival
	if next == nil {
		return nil
	}
	before := next
	for before.rival != inv {
		before = before.rival
	}
	before.rival, inv.rival = next, nil
	if before == next { // it is alone
		next.rival = nil
	}
	return next
}
