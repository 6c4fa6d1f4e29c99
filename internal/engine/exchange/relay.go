package exchange

import (
	"slices"

	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/wire"
)

// maxSpare is how many deferred sends a relay keeps for reuse.
const maxSpare = 64

// Relay is an output of a spout or gate, whose values come from no call. Values that need placing leave
// in a deferred call.
type Relay[T any] struct {
	relay
	// given is a view of the values that are being passed, and own a copy of them.
	given, own column.Of[T]
}

// NewRelay connects the task's output of that name.
func NewRelay[T any](p *Port, output string) *Relay[T] {
	return &Relay[T]{relay: relay{port: p, out: NewOutlet(p, output).NewOutput(nil)}, own: *column.New[T]()}
}

// Pass sends values that derive from tuples with the same terms: one value from each, or any number
// from a single tuple, which is finished if there are none. extra is their extra weight. It keeps neither slice.
func (r *Relay[T]) Pass(terms *wire.Terms, epoch uint64, values []T, extra int, parents ...wire.Ticket) {
	r.given.Values = values
	r.pass(terms, epoch, outgoing{values: &r.given, n: len(values)}, extra, parents)
	r.given.Values = nil
}

// PassOne sends values that derive from one tuple.
func (r *Relay[T]) PassOne(h *wire.Header, epoch uint64, values ...T) {
	r.own.Values = append(r.own.Values, values...) // so that they need not be on the heap
	r.Pass(&h.Terms, epoch, r.own.Values, weight.Extra(r.out.scale, r.own.Values), h.Ticket)
	r.own.Truncate(0)
}

// relay is the part of a [Relay] that does not depend on its type.
type relay struct {
	port *Port
	out  Output
	// waiting counts the deferred sends that have not left.
	waiting int
	spare   []*deferredSend
	zeros   []int32
}

// HasReaders reports whether anything reads the output.
func (r *relay) HasReaders() bool { return len(r.out.routers) > 0 }

func (r *relay) pass(terms *wire.Terms, epoch uint64, values outgoing, extra int, parents []wire.Ticket) {
	if !r.out.needsPlacing {
		r.send(terms, epoch, values, extra, parents)
		return
	}
	var d *deferredSend
	if n := len(r.spare); n > 0 {
		d, r.spare = r.spare[n-1], r.spare[:n-1]
	} else {
		d = &deferredSend{relay: r, emits: call.Emits{Values: values.values.Empty()}}
	}
	d.terms, d.epoch, d.extra = *terms, epoch, extra
	d.parents = append(d.parents, parents...)
	d.emits.Values.Append(values.values, 0, values.n)
	d.emits.Calls = append(d.emits.Calls, r.parentsOf(values.n, len(parents))...)
	r.waiting++
	r.port.task.Defer(d)
}

// parentsOf returns the number of each value's parent. The slice must not be changed.
func (r *relay) parentsOf(values, parents int) []int32 {
	if values == parents {
		return lineage.OneEach(values)
	}
	r.zeros = slices.Grow(r.zeros[:0], values)[:values]
	return r.zeros
}

// send sends values that have been placed, or need not be.
func (r *relay) send(terms *wire.Terms, epoch uint64, values outgoing, extra int, parents []wire.Ticket) {
	r.port.BeginSplit(terms, epoch, parents)
	r.out.assignTokens(r.parentsOf(values.n, len(parents)), 0)
	r.port.FinishChildless()
	r.out.send(values, extra)
}

// Congested reports whether a tuple might be sent to a receiver that has used up the credit. With urgent,
// that is a tuple with a priority.
func (r *relay) Congested(urgent bool) bool { return r.congested(r.port.x.credit, urgent) }

// Backlogged reports whether an ordinary tuple might find so much weight ahead of it, here or at its receiver.
func (r *relay) Backlogged(ahead int) bool { return r.congested(int64(ahead-r.waiting), false) }

func (r *relay) congested(unread int64, urgent bool) bool {
	for _, router := range r.out.routers {
		if router.detached == nil && router.congested(unread, urgent) { // a detached bolt drops only its own
			return true
		}
	}
	return false
}

// deferredSend is some values that wait to be placed.
type deferredSend struct {
	relay   *relay
	terms   wire.Terms
	epoch   uint64
	extra   int
	parents []wire.Ticket
	emits   call.Emits
	misfits []call.Misfit
}

func (d *deferredSend) Run() {
	d.relay.out.emits = &d.emits
	d.misfits = d.relay.out.Sift()
}

func (d *deferredSend) Conclude() {
	r := d.relay
	for _, m := range d.misfits {
		if parent := &d.parents[m.Call]; parent.Token != 0 {
			r.port.Fail(&wire.Header{Ticket: *parent, Terms: d.terms}, d.epoch, m.Err)
			parent.Token = 0
		}
	}
	if len(d.misfits) > 0 {
		d.parents = slices.DeleteFunc(d.parents, func(t wire.Ticket) bool { return t.Token == 0 })
	}
	if len(d.parents) > 0 {
		r.send(&d.terms, d.epoch, outgoing{values: d.emits.Values, n: d.emits.Len(), yields: len(r.out.routers) == 1}, d.extra, d.parents)
	}
	r.out.Reset()
	r.waiting--
	d.parents = d.parents[:0]
	if len(r.spare) < maxSpare {
		r.spare = append(r.spare, d)
	}
}
