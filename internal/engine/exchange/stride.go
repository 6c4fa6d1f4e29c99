package exchange

import (
	"slices"

	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/engine/call"
)

// pinned is the watchdog's view of an output during a stride. A call that hangs may go on appending to
// the output's slices, so the watchdog must not read those. It reads their arrays, as far as the earlier
// calls have filled them. A stride ends with the call that outgrows an array.
type pinned struct {
	values     column.Column
	calls      []int32
	placements []placement
	// parts stands in for those of the placements, which the calls change.
	parts []column.Column
	// capacity is how many values all the arrays hold. room is no more, and is how many the stride may emit before
	// they are weighed.
	capacity, room int
	// ends holds the number of values after each call. It may stay 0 if nothing reads them.
	ends []int32
}

// BeginStride is part of [Buffer].
func (o *Output) BeginStride(calls int) {
	pin := &o.pinned
	if pin.values == nil {
		pin.values, pin.parts = o.emits.Values.Empty(), make([]column.Column, len(o.routers))
	}
	pin.values.Share(o.emits.Values, 0)
	pin.calls, pin.placements = o.emits.Calls, append(pin.placements[:0], o.placements...)
	pin.capacity, pin.ends = min(pin.values.Cap(), cap(pin.calls)), slices.Grow(pin.ends[:0], calls)[:calls]
	for k, r := range o.routers {
		if r.grouping.byValue() {
			pin.capacity = min(pin.capacity, cap(o.placements[k].places))
		}
		if parts := o.placements[k].parts; parts != nil {
			if pin.parts[k] == nil {
				pin.parts[k] = parts.Empty()
			}
			pin.parts[k].Share(parts, 0)
			pin.capacity = min(pin.capacity, parts.Cap())
		}
		if r.marshals {
			pin.capacity = min(pin.capacity, cap(o.placements[k].encoded))
		}
	}
	o.Renew()
}

// EndCall is part of [Buffer].
func (o *Output) EndCall(i int) (more bool, err error) {
	switch p, values := o.soleKeyed, o.emits.Len(); { // the first two cases are what Place would do, without its loops
	case !o.needsPlacing, p != nil && values == len(p.places):
	case p != nil && values == len(p.places)+1 && p.keys.skip > 0:
		hash := o.hash(o.emits.Values, values-1)
		if p.parts != nil {
			o.routers[0].edge.wiring.project(p.parts, o.emits.Values, values-1)
		}
		p.places, p.keys.skip = append(p.places, hash), p.keys.skip-1
	default:
		if err := o.Place(); err != nil {
			return false, err
		}
	}
	return o.Pin(i) || o.Renew(), nil
}

// Pin is EndCall for values that need no placing, and can be inlined. Unless it reports more room, Renew must follow.
func (o *Output) Pin(i int) (more bool) {
	o.pinned.ends[i] = int32(o.emits.Len())
	return o.emits.Len() <= o.pinned.room
}

// Renew reports whether the stride may go on, and makes room for its next values. So a stride ends soon after its
// calls have begun to emit large tuples.
func (o *Output) Renew() (more bool) {
	pin, values := &o.pinned, o.emits.Len()
	pin.room = pin.capacity
	if o.scale != nil {
		pin.room = min(pin.room, values+weight.Every)
	}
	return values <= pin.capacity && !o.Heavy()
}

// Salvage is part of [Buffer].
func (o *Output) Salvage(calls int) Buffer {
	pin := &o.pinned
	n := pin.ends[calls-1]
	values := pin.values.Empty()
	values.Share(pin.values, int(n))
	kept := Outlet{o.routers, o.scale}.NewOutput(&call.Emits{Values: values, Calls: pin.calls[:n]})
	kept.borrowed = true
	for k, r := range o.routers {
		if r.grouping.byValue() {
			kept.placements[k].places = pin.placements[k].places[:n]
		}
		if parts := kept.placements[k].parts; parts != nil {
			parts.Share(pin.parts[k], int(n))
		}
		if r.marshals {
			kept.placements[k].encoded = pin.placements[k].encoded[:n]
		}
	}
	return &kept
}
