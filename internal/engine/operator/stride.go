package operator

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/wire"
)

// strides is what a pair keeps in order to run quick calls in strides.
type strides[In any] struct {
	// allowed is set while nothing about the bolt needs attention for each tuple.
	allowed bool
	// size is the most calls in the next stride, and lastCall how long a call took in the latest.
	size     int
	lastCall time.Duration
	pacer    timing.Pacer
	batch    *exchange.Batch[In] // what the latest stride was taken from
}

// runStride is the hot path: quick calls on tuples with the same terms and no hard deadline. The lock, the
// clock and the performance bolt are dealt with once for all of them. first is the header of the batch's next tuple.
func (p *pair[In, Out]) runStride(b *exchange.Batch[In], first *wire.Header) {
	tickets, start := b.NextTickets(p.strides.size), b.Next
	values := b.Values[start:][:len(tickets)]
	b.Next, p.strides.batch = start+len(values), b

	p.Port.BeforeCall(p.strides.lastCall)
	inv, user, began := p.inline, p.user.Bolt, p.Now
	scope := inv.call.Scope()
	p.Port.Dequeued(first, &b.Envelope)
	p.prepare(inv, first, b.Epoch, p.Lease())
	inv.stride, scope.Exact = append(inv.stride, tickets...), false
	scope.Run = inv.stride
	inv.hurry.Store(false)
	inv.current.set(0)
	for _, out := range inv.outputs {
		out.BeginStride(len(values))
	}
	read := inv.outputs
	if !p.out.HasReaders() {
		read = read[1:]
	}

	p.enter(inv)
	err := guard.Describe(executeStride(user, inv, read, values))
	p.leave(inv)

	// All calls but the last achieved 1. The last may have done anything.
	err = checkExecute(scope, err)
	calls, elapsed := int(scope.Index)+1, p.Now.Sub(began)
	b.Next = start + calls
	p.Spend(&inv.header, elapsed, scope)
	var ended bool
	if err == nil && scope.Achieved == 1 {
		ended = p.passOn(inv, 0, inv.stride[:calls])
	} else {
		ended = p.passOn(inv, 0, inv.stride[:calls-1])
		inv.header.Ticket = inv.stride[calls-1]
		ended = p.conclude(inv, err) || ended
	}
	p.measure(scope, calls, elapsed, ended)
	p.reset(inv)
	p.Port.Credit(&b.Envelope)
	p.ReadClock()
}

// executeStride calls the bolt for each value, and places what it emits to the outputs that are read. It stops
// after a call that does more than emit, and leaves the scope's Index at the last call made.
func executeStride[In, Out any](b bolt.Bolt[In, Out], inv *invocation[Out], read []exchange.Buffer, values []In) (err error) {
	defer guard.Recover(&err)
	c, scope, main := (*bolt.Call[Out])(&inv.call), inv.call.Scope(), &inv.main
	onlyMain := len(read) == 1 && len(inv.outputs) == 1
	plain := onlyMain && !main.NeedsPlacing()
	for i := range values {
		scope.Index = int32(i)
		inv.current.set(int32(i))
		if err := b.Execute(c, values[i]); err != nil {
			return err
		}
		more := true
		switch emitted := inv.call.Emits().Values; { // all but the last case spare the commonest bolts a loop and a dynamic call
		case plain:
			more = main.Pin(i, len(emitted)) || main.Renew()
		case onlyMain && main.LacksOneHash(len(emitted)):
			main.AddHash(main.Hash(emitted[len(emitted)-1]))
			more = main.Pin(i, len(emitted)) || main.Renew()
		case onlyMain:
			more, err = main.EndCall(i)
		case len(read) > 0:
			more, err = endCall(read, i)
		}
		if !more || scope.Touched || inv.hurry.Load() {
			return err
		}
	}
	return nil
}

// endCall is [exchange.Buffer.EndCall] for several outputs.
func endCall(outputs []exchange.Buffer, i int) (more bool, err error) {
	more = true
	for _, out := range outputs {
		room, err := out.EndCall(i)
		if err != nil {
			return false, err
		}
		more = more && room
	}
	return more, nil
}

// salvage ends a stride at the call that has hung, and returns that call's number. The calls before it
// are confirmed, and the tuples after it go back to the queue.
func (p *pair[In, Out]) salvage(inv *invocation[Out]) (hung int32) {
	hung = inv.current.get()
	b, calls := p.strides.batch, int(hung)
	if calls > 0 {
		kept := &invocation[Out]{header: inv.header, epoch: inv.epoch}
		for _, out := range inv.outputs {
			kept.outputs = append(kept.outputs, out.Salvage(calls))
		}
		p.passOn(kept, 0, inv.stride[:calls])
		p.Stats.Calls += uint64(calls)
	}
	b.Next -= len(inv.stride) - calls - 1
	b.Values = slices.Clone(b.Values) // the batch will be used again, so the call keeps the values that it reads
	p.Port.Credit(&b.Envelope)
	return hung
}
