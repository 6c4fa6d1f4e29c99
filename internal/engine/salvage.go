package engine

import (
	"slices"

	"github.com/gale-stream/gale/internal/engine/call"
)

// pinned is the warden's view of an output during a stride. A call that hangs may go on appending to
// the output's slices, so the warden must not read those. It reads their arrays, as far as the earlier
// calls have filled them. A stride ends with the call that outgrows one.
type pinned[T any] struct {
	values   []T
	calls    []int32
	placings []placing
	// room is how many values all the arrays hold.
	room int
	// ends holds the number of values after each call. It may stay 0 if nothing reads them.
	ends []int32
}

func (o *typedOutput[T]) beginStride(calls int) {
	pin := &o.pinned
	pin.values, pin.calls, pin.placings = o.emits.Values, o.emits.Calls, append(pin.placings[:0], o.placings...)
	pin.room, pin.ends = min(cap(pin.values), cap(pin.calls)), slices.Grow(pin.ends[:0], calls)[:calls]
	for k, r := range o.out {
		if r.grouping.chooses() {
			pin.room = min(pin.room, cap(o.placings[k].places))
		}
		if r.marshals {
			pin.room = min(pin.room, cap(o.placings[k].encoded))
		}
	}
}

func (o *typedOutput[T]) endCall(i int) (more bool, err error) {
	values := o.emits.Values
	switch p := o.soleKeyed; { // the first two cases are what place would do, without its loops
	case p != nil && len(values) == len(p.places):
	case p != nil && len(values) == len(p.places)+1 && p.sample.skip > 0:
		hash := o.hash(values[len(values)-1])
		p.places, p.sample.skip = append(p.places, hash), p.sample.skip-1
	case o.needsPlacing:
		if err := o.place(); err != nil {
			return false, err
		}
	}
	o.pinned.ends[i] = int32(len(values))
	return len(values) <= o.pinned.room, nil
}

func (o *typedOutput[T]) salvage(calls int) output {
	pin := &o.pinned
	n := pin.ends[calls-1]
	kept := newTypedOutput(o.out, &call.Emits[T]{Values: pin.values[:n], Calls: pin.calls[:n]})
	for k, r := range o.out {
		if r.grouping.chooses() {
			kept.placings[k].places = pin.placings[k].places[:n]
		}
		if r.marshals {
			kept.placings[k].encoded = pin.placings[k].encoded[:n]
		}
	}
	return &kept
}

// salvage ends a stride at the call that has hung, and returns that call's number. The calls before it
// are confirmed, and the tuples after it go back to the queue.
func (p *pair[In, Out]) salvage(inv *invocation[Out]) (hung int32) {
	hung = inv.current.get()
	b, calls := p.striding, int(hung)
	if calls > 0 {
		kept := &invocation[Out]{header: inv.header, epoch: inv.epoch}
		for _, out := range inv.outputs {
			kept.outputs = append(kept.outputs, out.salvage(calls))
		}
		p.release(kept, 0, inv.stride[:calls]...)
		p.stats.Calls += uint64(calls)
	}
	b.next -= len(inv.stride) - calls - 1
	b.values = slices.Clone(b.values) // the batch will be used again, so the call keeps the values that it reads
	p.credit(&b.envelope, b.next)
	return hung
}
