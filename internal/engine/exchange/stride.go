package exchange

import (
	"slices"

	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/engine/call"
)

// pinned is the watchdog's view of an output during a stride. A call that hangs may go on appending to
// the output's slices, so the watchdog must not read those. It reads their arrays, as far as the earlier
// calls have filled them. A stride ends with the call that outgrows an array.
type pinned[T any] struct {
	values     []T
	calls      []int32
	placements []placement
	// capacity is how many values all the arrays hold. room is no more, and is how many the stride may emit before
	// they are weighed.
	capacity, room int
	// ends holds the number of values after each call. It may stay 0 if nothing reads them.
	ends []int32
}

// BeginStride is part of [Buffer].
func (o *Output[T]) BeginStride(calls int) {
	pin := &o.pinned
	pin.values, pin.calls, pin.placements = o.emits.Values, o.emits.Calls, append(pin.placements[:0], o.placements...)
	pin.capacity, pin.ends = min(cap(pin.values), cap(pin.calls)), slices.Grow(pin.ends[:0], calls)[:calls]
	for k, r := range o.routers {
		if r.grouping.byValue() {
			pin.capacity = min(pin.capacity, cap(o.placements[k].places))
		}
		if r.marshals {
			pin.capacity = min(pin.capacity, cap(o.placements[k].encoded))
		}
	}
	o.Renew()
}

// EndCall is part of [Buffer].
func (o *Output[T]) EndCall(i int) (more bool, err error) {
	values := o.emits.Values
	switch { // the first two cases are what Place would do, without its loops
	case o.soleKeyed != nil && len(values) == len(o.soleKeyed.places):
	case o.LacksOneHash(len(values)):
		o.AddHash(o.Hash(values[len(values)-1]))
	case o.needsPlacing:
		if err := o.Place(); err != nil {
			return false, err
		}
	}
	return o.Pin(i, len(values)) || o.Renew(), nil
}

// The next four are the steps of EndCall, for a loop that inlines them. values is how many the output holds.

// LacksOneHash reports whether all that is left to place is to give AddHash the Hash of the last value.
func (o *Output[T]) LacksOneHash(values int) bool {
	p := o.soleKeyed
	return p != nil && values == len(p.places)+1 && p.keys.skip > 0
}

// AddHash places the last value.
func (o *Output[T]) AddHash(hash uint64) {
	p := o.soleKeyed
	p.places, p.keys.skip = append(p.places, hash), p.keys.skip-1
}

// Pin ends a call whose values have been placed, or need not be. Unless it reports more room, Renew must follow.
func (o *Output[T]) Pin(i, values int) (more bool) {
	o.pinned.ends[i] = int32(values)
	return values <= o.pinned.room
}

// Renew reports whether the stride may go on, and makes room for its next values. So a stride ends soon after its
// calls have begun to emit large tuples.
func (o *Output[T]) Renew() (more bool) {
	pin, values := &o.pinned, len(o.emits.Values)
	pin.room = pin.capacity
	if o.scale != nil {
		pin.room = min(pin.room, values+weight.Every)
	}
	return values <= pin.capacity && !o.Heavy()
}

// Salvage is part of [Buffer].
func (o *Output[T]) Salvage(calls int) Buffer {
	pin := &o.pinned
	n := pin.ends[calls-1]
	kept := Outlet[T]{o.routers, o.scale}.NewOutput(&call.Emits[T]{Values: pin.values[:n], Calls: pin.calls[:n]})
	for k, r := range o.routers {
		if r.grouping.byValue() {
			kept.placements[k].places = pin.placements[k].places[:n]
		}
		if r.marshals {
			kept.placements[k].encoded = pin.placements[k].encoded[:n]
		}
	}
	return &kept
}
