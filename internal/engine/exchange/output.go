package exchange

import (
	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/wire"
)

// Outlet is one output of one task: a router for each edge that reads it.
type Outlet[T any] struct {
	routers []*router[T]
	scale   *weight.Scale // nil if nothing reads the output
}

// NewOutlet connects the task's output of that name.
func NewOutlet[T any](p *Port, output string) Outlet[T] {
	var o Outlet[T]
	for _, e := range p.task.Component.Outputs {
		if e.Output == output && e.Replicates() == e.CarriesRows() {
			o.routers, o.scale = append(o.routers, newRouter[T](p, &p.x.edges[e.ID])), weight.For[T]()
		}
	}
	return o
}

// HasReaders reports whether anything reads the output.
func (o Outlet[T]) HasReaders() bool { return len(o.routers) > 0 }

// Buffer is an [Output] of any type.
//
// Emitted values leave in three steps. They are placed without the task's lock, since that may run user
// code. Once their call is confirmed, each of the task's buffers assigns them ack tokens. Then each sends them.
type Buffer interface {
	// Place places the values, and stops at the first that fails. It must be called under the guard.
	Place() error
	// Sift places the values that can be placed, and removes the others.
	Sift() []call.Misfit
	// AssignTokens picks the values of the calls from first on, and before end, as children of the port's split.
	AssignTokens(first, end int32)
	// Send puts the values that were picked into batches.
	Send()
	// Reset forgets all values.
	Reset()

	// BeginStride comes before a stride of so many calls.
	BeginStride(calls int)
	// EndCall follows each call of a stride, in place of Place. It reports whether the stride may go on.
	EndCall(i int) (more bool, err error)
	// Salvage returns what the first calls of a stride have emitted, while the next is still running.
	Salvage(calls int) Buffer
}

// Output holds what has been emitted to an outlet, until it is sent.
type Output[T any] struct {
	// Hash is set if the only reader is by key, and does not marshal.
	Hash func(T) uint64

	routers    []*router[T]
	emits      *call.Emits[T]
	placements []placement // by router
	from, to   int         // the values that were picked
	pinned     pinned[T]

	scale *weight.Scale
	// extra is the extra weight of the first so many values.
	weighed, extra int

	needsPlacing bool
	soleKeyed    *placement // set with Hash
}

// NewOutput returns an output for the values that are added to emits.
func (o Outlet[T]) NewOutput(emits *call.Emits[T]) Output[T] {
	out := Output[T]{routers: o.routers, scale: o.scale, emits: emits, placements: make([]placement, len(o.routers))}
	for k, r := range o.routers {
		out.placements[k].keys = newKeyPicker()
		out.needsPlacing = out.needsPlacing || r.marshals || r.grouping.byValue()
	}
	if len(o.routers) == 1 && o.routers[0].Hash != nil && !o.routers[0].marshals {
		out.soleKeyed, out.Hash = &out.placements[0], o.routers[0].Hash
	}
	return out
}

// NeedsPlacing reports whether placing the values does anything.
func (o *Output[T]) NeedsPlacing() bool { return o.needsPlacing }

// Heavy reports whether the values weigh so much that they should be sent before any more are emitted.
func (o *Output[T]) Heavy() bool {
	o.weigh()
	return o.extra >= wire.MaxBatch
}

func (o *Output[T]) weigh() {
	if values := o.emits.Values; o.scale != nil && o.weighed < len(values) {
		o.weighed, o.extra = len(values), o.extra+weight.Extra(o.scale, values[o.weighed:])
	}
}

// AssignTokens is part of [Buffer].
func (o *Output[T]) AssignTokens(first, end int32) {
	o.from, o.to = o.emits.Span(first, end)
	o.assignTokens(o.emits.Calls[o.from:o.to], first)
}

// Send is part of [Buffer].
func (o *Output[T]) Send() {
	o.weigh()
	o.send(o.emits.Values[o.from:o.to], o.from, o.extra)
}

// assignTokens takes the number of each value's parent, counting from first.
func (o *Output[T]) assignTokens(parents []int32, first int32) {
	if len(parents) == 0 {
		return
	}
	for _, r := range o.routers {
		r.assignTokens(parents, first)
	}
}

// send routes values that have at most so much extra weight. Only if they have any are their batches weighed.
func (o *Output[T]) send(values []T, offset, extra int) {
	if len(values) == 0 {
		return
	}
	for k, r := range o.routers {
		if extra > 0 {
			r.scale, r.port.unsent = o.scale, r.port.unsent+extra
		}
		r.route(values, &o.placements[k], offset)
	}
}

// Reset is part of [Buffer].
func (o *Output[T]) Reset() {
	o.emits.Reset()
	o.weighed, o.extra = 0, 0
	if !o.needsPlacing {
		return
	}
	for k, r := range o.routers {
		p := &o.placements[k]
		clear(p.encoded)
		p.places, p.encoded = p.places[:0], p.encoded[:0]
		r.flow.keys.take(&p.keys)
	}
}
