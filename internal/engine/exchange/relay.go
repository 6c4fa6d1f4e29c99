package exchange

import (
	"slices"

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
	port *Port
	out  Output[T]
	// waiting counts the deferred sends that have not left.
	waiting int
	spare   []*deferredSend[T]
	zeros   []int32
}

// NewRelay connects the task's output of that name.
func NewRelay[T any](p *Port, output string) *Relay[T] {
	return &Relay[T]{port: p, out: NewOutlet[T](p, output).NewOutput(new(call.Emits[T]))}
}

// HasReaders reports whether anything reads the output.
func (r *Relay[T]) HasReaders() bool { return len(r.out.routers) > 0 }

// Pass sends values that derive from tuples with the same terms: one value from each, or any number
// from a single tuple, which is finished if there are none. extra is their extra weight. It keeps neither slice.
func (r *Relay[T]) Pass(terms *wire.Terms, epoch uint64, values []T, extra int, parents ...wire.Ticket) {
	if !r.out.needsPlacing {
		r.send(terms, epoch, values, extra, parents)
		return
	}
	var d *deferredSend[T]
	if n := len(r.spare); n > 0 {
		d, r.spare = r.spare[n-1], r.spare[:n-1]
	} else {
		d = &deferredSend[T]{relay: r}
	}
	d.terms, d.epoch, d.extra = *terms, epoch, extra
	d.parents, d.emits.Values = append(d.parents, parents...), append(d.emits.Values, values...)
	d.emits.Calls = append(d.emits.Calls, r.parentsOf(len(values), len(parents))...)
	r.waiting++
	r.port.task.Defer(d)
}

// PassOne sends values that derive from one tuple.
func (r *Relay[T]) PassOne(h *wire.Header, epoch uint64, values ...T) {
	r.Pass(&h.Terms, epoch, values, weight.Extra(r.out.scale, values), h.Ticket)
}

// parentsOf returns the number of each value's parent. The slice must not be changed.
func (r *Relay[T]) parentsOf(values, parents int) []int32 {
	if values == parents {
		return lineage.OneEach(values)
	}
	r.zeros = slices.Grow(r.zeros[:0], values)[:values]
	return r.zeros
}

// send sends values that have been placed, or need not be.
func (r *Relay[T]) send(terms *wire.Terms, epoch uint64, values []T, extra int, parents []wire.Ticket) {
	r.port.BeginSplit(terms, epoch, parents)
	r.out.assignTokens(r.parentsOf(len(values), len(parents)), 0)
	r.port.FinishChildless()
	r.out.send(values, 0, extra)
}

// Congested reports whether a tuple might be sent to a receiver that has used up the credit. With urgent,
// that is a tuple with a priority.
func (r *Relay[T]) Congested(urgent bool) bool { return r.congested(r.port.x.credit, urgent) }

// Backlogged reports whether an ordinary tuple might find so much weight ahead of it, here or at its receiver.
func (r *Relay[T]) Backlogged(ahead int) bool { return r.congested(int64(ahead-r.waiting), false) }

func (r *Relay[T]) congested(unread int64, urgent bool) bool {
	for _, router := range r.out.routers {
		if router.detached == nil && router.congested(unread, urgent) { // a detached bolt drops only its own
			return true
		}
	}
	return false
}

// deferredSend is some values that wait to be placed.
type deferredSend[T any] struct {
	relay   *Relay[T]
	terms   wire.Terms
	epoch   uint64
	extra   int
	parents []wire.Ticket
	emits   call.Emits[T]
	misfits []call.Misfit
}

func (d *deferredSend[T]) Run() {
	d.relay.out.emits = &d.emits
	d.misfits = d.relay.out.Sift()
}

func (d *deferredSend[T]) Conclude() {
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
		r.send(&d.terms, d.epoch, d.emits.Values, d.extra, d.parents)
	}
	r.out.Reset()
	r.waiting--
	d.parents = d.parents[:0]
	if len(r.spare) < maxSpare {
		r.spare = append(r.spare, d)
	}
}
