package engine

import (
	"slices"

	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/wire"
)

// maxSpareRuns is how many runs a relay keeps for reuse.
const maxSpareRuns = 64

// relay is an output of a spout or gate, whose values come from no call. Those that need placing leave
// in an aside.
type relay[T any] struct {
	typedOutput[T]
	t *task
	// waiting counts the runs that have not left.
	waiting int
	spare   []*relayed[T]
	calls   []int32 // scratch
}

func newRelay[T any](t *task, output string) *relay[T] {
	return &relay[T]{typedOutput: newTypedOutput(newOutlet[T](t, output), new(call.Emits[T])), t: t}
}

// pass sends values that derive from tuples with the same terms: one value from each, or any number
// from a single tuple, which is finished if there are none. It keeps neither slice.
func (r *relay[T]) pass(terms *wire.Terms, epoch uint64, values []T, parents ...wire.Ticket) {
	if !r.needsPlacing {
		r.deliver(terms, epoch, values, parents)
		return
	}
	var run *relayed[T]
	if n := len(r.spare); n > 0 {
		run, r.spare = r.spare[n-1], r.spare[:n-1]
	} else {
		run = &relayed[T]{relay: r}
	}
	run.terms, run.epoch = *terms, epoch
	run.parents, run.emits.Values = append(run.parents, parents...), append(run.emits.Values, values...)
	run.emits.Calls = append(run.emits.Calls, r.parentsOf(len(values), len(parents))...)
	r.waiting++
	r.t.asides.waiting.push(run)
}

// passOne sends values that derive from one tuple.
func (r *relay[T]) passOne(h *wire.Header, epoch uint64, values ...T) {
	r.pass(&h.Terms, epoch, values, h.Ticket)
}

// parentsOf returns the number of each value's parent. It is valid until the next call.
func (r *relay[T]) parentsOf(values, parents int) []int32 {
	if values == parents {
		return ascending[:values]
	}
	r.calls = slices.Grow(r.calls[:0], values)[:values] // all 0
	return r.calls
}

// deliver sends values that have been placed, or need not be.
func (r *relay[T]) deliver(terms *wire.Terms, epoch uint64, values []T, parents []wire.Ticket) {
	r.t.beginHeirs(terms, epoch, parents...)
	r.out.endow(r.parentsOf(len(values), len(parents)), 0)
	r.t.finishBarren()
	r.out.send(values, r.placings, 0)
}

func (r *relay[T]) congested(unread int64, urgent bool) bool { return r.out.congested(unread, urgent) }

// relayed is a run of values that waits to be placed.
type relayed[T any] struct {
	relay   *relay[T]
	terms   wire.Terms
	epoch   uint64
	parents []wire.Ticket
	emits   call.Emits[T]
	misfits []call.Misfit
}

func (run *relayed[T]) run() {
	run.relay.emits = &run.emits
	run.misfits = run.relay.sift()
}

func (run *relayed[T]) conclude() {
	r := run.relay
	for _, m := range run.misfits {
		if parent := &run.parents[m.Call]; parent.Token != 0 {
			r.t.fail(&wire.Header{Ticket: *parent, Terms: run.terms}, run.epoch, m.Err)
			parent.Token = 0
		}
	}
	if len(run.misfits) > 0 {
		run.parents = slices.DeleteFunc(run.parents, func(t wire.Ticket) bool { return t.Token == 0 })
	}
	if len(run.parents) > 0 {
		r.deliver(&run.terms, run.epoch, run.emits.Values, run.parents)
	}
	r.reset()
	r.waiting--
	if run.parents = run.parents[:0]; len(r.spare) < maxSpareRuns {
		r.spare = append(r.spare, run)
	}
}
