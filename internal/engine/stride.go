package engine

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/wire"
)

// A stride is as many calls as take about strideTime, and at most maxStride.
const (
	strideTime = 200 * time.Microsecond
	maxStride  = maxBatch
)

// runStride is the hot path: a run of quick calls, on tuples with the same terms and no hard
// deadline. The lock, the clock and the performance bolt are dealt with once for all of them. first
// is the header of the batch's next tuple.
func (p *pair[In, Out]) runStride(b *batch[In], first *wire.Header) {
	_, end := b.headers.Run(b.next)
	tickets := b.headers.Tickets[b.next:min(end, b.next+p.stride)]
	if b.voids {
		if void := slices.IndexFunc(tickets, func(t wire.Ticket) bool { return t.Token == 0 }); void >= 0 {
			tickets = tickets[:void]
		}
	}
	start, values := b.next, b.values[b.next:][:len(tickets)]
	b.next, p.striding = b.next+len(values), b

	p.beforeCall()
	inv, user, began := p.inline, p.user.Bolt, p.now
	scope := inv.call.Scope()
	p.dequeue(first, &b.envelope)
	p.prepare(inv, first, b.Epoch, p.lease())
	inv.stride, scope.Exact = append(inv.stride, tickets...), false
	scope.Run = inv.stride
	inv.hurry.Store(false)
	inv.current.set(0)
	for _, out := range inv.outputs {
		out.beginStride(len(values))
	}
	p.enter(inv)
	err := described(executeRun(user, inv, values))
	p.leave(inv)
	p.readClock()

	// All calls but the last achieved 1. The last may have done anything.
	err = checkExecute(scope, err)
	calls, elapsed := int(scope.Index)+1, p.now.Sub(began)
	b.next = start + calls
	p.spend(&inv.header, elapsed, scope)
	var ended bool
	if err == nil && scope.Achieved == 1 {
		ended = p.release(inv, 0, inv.stride[:calls]...)
	} else {
		ended = p.release(inv, 0, inv.stride[:calls-1]...)
		inv.header.Ticket = inv.stride[calls-1]
		ended = p.conclude(inv, err) || ended
	}
	p.measure(scope, calls, elapsed, ended)
	p.reset(inv)
	p.credit(&b.envelope, b.next)
	p.readClock()
}

// executeRun calls the bolt for each value and places what it emits, and stops after a call that does
// more than emit. The scope's Index is left at the last call made.
func executeRun[In, Out any](b bolt.Bolt[In, Out], inv *invocation[Out], values []In) (err error) {
	defer guard.Recover(&err)
	c, scope, main := (*bolt.Call[Out])(&inv.call), inv.call.Scope(), &inv.main
	read := inv.outputs
	if len(main.out) == 0 {
		read = read[1:]
	}
	for i := range values {
		scope.Index = int32(i)
		inv.current.set(int32(i))
		if err := b.Execute(c, values[i]); err != nil {
			return err
		}
		// The cases but the last are what endCall would do, without its loops and calls of methods.
		switch emitted := inv.call.Emits().Values; {
		case inv.readers == noReaders:
		case inv.readers == oneByKey && len(emitted) == len(main.soleKeyed.places)+1 && main.soleKeyed.sample.skip > 0:
			hash, p := main.hash(emitted[len(emitted)-1]), main.soleKeyed
			p.places, p.sample.skip = append(p.places, hash), p.sample.skip-1
			fallthrough
		case inv.readers == plainReaders:
			if main.pinned.ends[i] = int32(len(emitted)); len(emitted) > main.pinned.room {
				return nil
			}
		default:
			full := false
			for _, out := range read {
				more, err := out.endCall(i)
				if err != nil {
					return err
				}
				full = full || !more
			}
			if full {
				return nil
			}
		}
		if scope.Touched || inv.hurry.Load() {
			return nil
		}
	}
	return nil
}

// readers says who reads a bolt's outputs, for the common cases that a stride has short cuts for.
type readers uint8

const (
	anyReaders readers = iota
	noReaders
	plainReaders // only of the main output, and none needs placing
	oneByKey     // of the main output, which does not marshal
)

func (p *pair[In, Out]) readers() readers {
	switch {
	case len(p.sides) > 0:
	case len(p.out) == 0:
		return noReaders
	case !p.out.needsPlacing():
		return plainReaders
	case p.out.soleKeyed():
		return oneByKey
	}
	return anyReaders
}

// measure accounts for some calls, of which scope is the last, and sizes the next stride. ended
// says that the tuple of one of them went no further.
func (p *pair[In, Out]) measure(scope *call.Scope, calls int, elapsed time.Duration, ended bool) {
	p.w.activity.note()
	p.stats.Calls += uint64(calls)
	p.stats.Busy += elapsed
	each := max(elapsed, 0) / time.Duration(calls)
	p.profiler.called(scope, calls, each)
	if scope.Deadline != deadline.Never {
		budget, handOver := scope.Budget()
		p.meter.Observe(deadline.Sample{
			Elapsed: each, Level: scope.Achieved, Size: scope.Size, Elastic: scope.Timed, Budget: budget, Silent: ended,
		})
		if each > budget+handOver {
			p.stats.Overruns++
		}
	} else if p.w.classes.sampleAll {
		p.meter.Observe(deadline.Sample{Elapsed: each, Level: 1})
	}
	p.lastCall = each
	p.lap.add(p.c, calls, elapsed)
	p.stride = max(1, min(int(strideTime/max(each, 1)), 4*p.stride, maxStride))
	if scope.Timed || scope.Size > 0 {
		p.plain = false
	}
}
