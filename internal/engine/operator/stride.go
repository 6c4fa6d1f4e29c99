package operator

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

// strides is what a pair keeps in order to run quick calls in strides.
type strides struct {
	// allowed is set while nothing about the bolt needs attention for each tuple.
	allowed bool
	// size is the most calls in the next stride, and lastCall how long a call took in the latest.
	size     int
	lastCall time.Duration
	pacer    timing.Pacer
	batch    *exchange.Batch // what the latest stride was taken from
}

// stride is the part of an invocation that makes several calls, on tuples with the same terms.
type stride struct {
	tickets []wire.Ticket
	// levels is parallel to them. It holds what each call has achieved if that is not 1, and uneven is set if any is.
	levels []float64
	uneven bool
	// until is when the stride ends at the latest. It is Never unless the tuples have a hard deadline.
	until deadline.Instant
	watch timing.Watch
	// current tells the watchdog which call is running, and passed counts the calls that the watchdog has passed on.
	current callNumber
	passed  int
}

func (s *stride) begin(tickets []wire.Ticket, until deadline.Instant) {
	if s.uneven {
		clear(s.levels)
	}
	s.tickets, s.levels = append(s.tickets, tickets...), slices.Grow(s.levels[:0], len(tickets))[:len(tickets)]
	s.uneven, s.until, s.passed = false, until, 0
	s.current.set(0)
}

// carryOn readies the scope for the next call, after one that has done more than emit. It returns false if that call
// needs attention first.
func (s *stride) carryOn(scope *call.Scope) bool {
	if scope.Timed || scope.Size > 0 || scope.Cumulative {
		return false
	}
	if level := scope.Achieved; level != 1 {
		if _, confirmed := perfguard.Judge(scope.PTuple, perfguard.InnerPTuple{Achieved: level}); !confirmed || level == 0 || !isLevel(level) {
			return false
		}
		s.levels[scope.Index], s.uneven = level, true
	}
	scope.Next()
	return true
}

// mayStride reports whether the tuple with the given header may begin a stride.
func (p *pair) mayStride(h *wire.Header) bool {
	if !p.strides.allowed || p.strides.size == 1 || h.Token == 0 || h.Path.Spanned() {
		return false
	}
	// A port withdraws its requests one by one, and the watchdog cannot pass on a bolt's own event times.
	return !h.Hard || !p.Env.Graph.Components[h.Source].Source.Port && p.dating == nil
}

// runStride is the hot path: quick calls on tuples with the same terms. The lock and the performance bolt are dealt with
// once for all of them. If they have a hard deadline, the time is still checked before each call. first is the header of the
// batch's next tuple. It makes no call, and returns false, if that tuple may have too little time left.
func (p *pair) runStride(b *exchange.Batch, first *wire.Header) bool {
	p.Port.BeforeCall(p.strides.lastCall)
	lease, until := p.Lease(), deadline.Never
	if first.Hard {
		p.ReadClock()
		until = min(exchange.SendBy(first.Priority, first.Deadline, p.Now), first.Deadline.Add(-max(lease.Floor, timing.WatchLag)))
		if until <= p.Now {
			return false
		}
		p.InspectAt(until)
	}
	tickets, start := b.NextTickets(p.strides.size), b.Next
	values := b.Values
	p.cover(first.Owner, tickets)
	b.Next, p.strides.batch = start+len(tickets), b

	inv, user, began := p.inline, p.user.executeAll, p.Now
	scope := inv.scope
	p.Port.Dequeued(first, &b.Envelope)
	p.prepare(inv, first, b.Epoch, lease)
	inv.stride.begin(tickets, until)
	scope.Run, scope.Exact = inv.stride.tickets, false
	inv.hurry.Store(false)
	for _, out := range inv.outputs {
		out.BeginStride(len(tickets))
	}

	p.enter(inv)
	err := guard.Describe(guard.Call(func() error { return user(&inv.call, values, start, start+len(tickets), inv) }))
	p.leave(inv)

	calls := int(scope.Index) + 1
	if inv.fate == undecided { // or else the tuples that had no call have expired too
		b.PutBack(len(tickets)-calls, &first.Terms)
	}
	ended := p.concludeStride(inv, calls, checkExecute(scope, err))
	p.measure(scope, calls, p.Now.Sub(began), ended)
	p.reset(inv)
	p.Port.Credit(&b.Envelope)
	p.ReadClock()
	return true
}

// concludeStride is [pair.conclude] for a stride of so many calls. All but the last were confirmed.
func (p *pair) concludeStride(inv *invocation, calls int, err error) (ended bool) {
	s, scope, h := &inv.stride, inv.scope, &inv.header
	if inv.fate != undecided {
		p.undoFrom(inv, int32(s.passed))
		return false
	}
	if scope.TimedOut() { // a correction may have set the clock back since
		p.Now = max(p.Now, scope.Deadline)
	}
	scope.Failed = err != nil
	p.Spend(h, p.Now.Sub(scope.Start), scope)
	expired := h.Hard && p.Now >= h.Deadline
	if err == nil && scope.Achieved == 1 && !expired {
		return p.passOnCalls(inv, s, calls, s.uneven)
	}
	ended = p.passOnCalls(inv, s, calls-1, s.uneven)
	if h.Ticket = s.tickets[calls-1]; expired {
		p.Port.Expire(h, inv.epoch)
		inv.fate = decided
	}
	return p.conclude(inv, err) || ended
}

// passOnCalls passes on a stride's confirmed calls before end, from the outputs of inv. If their levels may be uneven,
// it does so for each run of equal levels.
func (p *pair) passOnCalls(inv *invocation, s *stride, end int, uneven bool) (ended bool) {
	given := inv.header.Level
	for s.passed < end {
		first, level := s.passed, s.levels[s.passed]
		s.passed = end
		if uneven {
			if n := slices.IndexFunc(s.levels[first:end], func(other float64) bool { return other != level }); n >= 0 {
				s.passed = first + n
			}
		}
		inv.header.Level = given
		if level != 0 {
			confirm, _ := perfguard.Judge(perfguard.PTuple{Level: given}, perfguard.InnerPTuple{Achieved: level})
			inv.header.Level = confirm.Next.Level
		}
		ended = p.passOn(inv, int32(first), s.tickets[first:s.passed]) || ended
	}
	inv.header.Level = given
	return ended
}

// EndCall follows the i-th call of a stride, and places what that has emitted. It stops the stride after a call that needs
// attention, or once the stride has had its time. Otherwise it moves the scope's Index on to the next call.
func (inv *invocation) EndCall(i int) (more bool, err error) {
	switch sole := inv.sole; { // the first two cases spare the commonest bolts a loop and a dynamic call
	case sole != nil && !sole.NeedsPlacing():
		more = sole.Pin(i) || sole.Renew()
	case sole != nil:
		more, err = sole.EndCall(i)
	default:
		more = true
		for k := 0; err == nil && k < len(inv.read); k++ {
			var room bool
			room, err = inv.read[k].EndCall(i)
			more = more && room
		}
	}
	s, scope, next := &inv.stride, inv.scope, i+1
	if !more || err != nil || next == len(s.tickets) || inv.hurry.Load() {
		return false, err
	}
	if s.until != deadline.Never && s.watch.Now() >= s.until || scope.Touched && !s.carryOn(scope) {
		return false, nil
	}
	scope.Index = int32(next)
	s.current.set(int32(next))
	return true, nil
}

// salvage passes on the calls of a running stride that have returned, and returns the number of the call that it is in.
func (p *pair) salvage(inv *invocation) (current int) {
	s := &inv.stride
	if current = int(s.current.get()); current > s.passed && inv.fate == undecided {
		kept := &invocation{scope: new(call.Scope), header: inv.header, epoch: inv.epoch}
		for _, out := range inv.outputs {
			kept.outputs = append(kept.outputs, out.Salvage(current))
		}
		p.passOnCalls(kept, s, current, true)
	}
	return current
}

// abandonStride ends a stride at the call that has hung, and returns the number of the first call that does not count.
// The tuples after the hung one go back to the queue, unless they have expired.
func (p *pair) abandonStride(inv *invocation) int32 {
	b, hung := p.strides.batch, p.salvage(inv)
	p.Stats.Calls += uint64(hung)
	if inv.fate == undecided {
		b.PutBack(len(inv.stride.tickets)-hung-1, &inv.header.Terms)
	}
	b.Values = column.Copy(b.Values, 0, b.Len()) // the batch will be used again, so the call keeps the values that it reads
	p.Port.Credit(&b.Envelope)
	return int32(inv.stride.passed)
}
