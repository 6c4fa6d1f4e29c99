package exchange

import (
	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/wire"
)

// Outlet is one output of one task: a router for each edge that reads it.
type Outlet struct {
	routers []*router
	scale   *weight.Scale // nil if nothing reads the output
}

// NewOutlet connects the task's output of that name.
func NewOutlet(p *Port, output string) Outlet {
	var o Outlet
	for _, e := range p.task.Component.Outputs {
		if e.Output == output && e.Replicates() == e.CarriesRows() {
			edge := &p.x.edges[e.ID]
			o.routers, o.scale = append(o.routers, newRouter(p, edge)), edge.wiring.emitted
		}
	}
	return o
}

// HasReaders reports whether anything reads the output.
func (o Outlet) HasReaders() bool { return len(o.routers) > 0 }

// Buffer is an [Output], or whatever else must see each emitted value.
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
	// Send puts the values that were picked into batches. They must not be read afterwards.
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
type Output struct {
	routers    []*router
	emits      *call.Emits
	placements []placement // by router
	from, to   int         // the values that were picked
	pinned     pinned

	scale *weight.Scale
	// extra is the extra weight of the first so many values.
	weighed, extra int

	needsPlacing bool
	// soleKeyed and hash are set if the only reader is by key, and does not marshal.
	soleKeyed *placement
	hash      func(values column.Column, i int) uint64
	// borrowed is set if the values lie in an array that a running call may add to.
	borrowed bool
}

// NewOutput returns an output for the values that are added to emits.
func (o Outlet) NewOutput(emits *call.Emits) Output {
	out := Output{routers: o.routers, scale: o.scale, emits: emits, placements: make([]placement, len(o.routers))}
	for k, r := range o.routers {
		out.placements[k].keys = newKeyPicker()
		if w := r.edge.wiring; w.project != nil {
			out.placements[k].parts = w.values.Empty()
		}
		out.needsPlacing = out.needsPlacing || r.marshals || r.grouping.byValue()
	}
	if len(o.routers) == 1 && o.routers[0].edge.wiring.hash != nil && !o.routers[0].marshals {
		out.soleKeyed, out.hash = &out.placements[0], o.routers[0].edge.wiring.hash
	}
	return out
}

// NeedsPlacing reports whether placing the values does anything.
func (o *Output) NeedsPlacing() bool { return o.needsPlacing }

// Heavy reports whether the values weigh so much that they should be sent before any more are emitted.
func (o *Output) Heavy() bool {
	o.weigh()
	return o.extra >= wire.MaxBatch
}

func (o *Output) weigh() {
	if n := o.emits.Len(); o.scale != nil && o.weighed < n {
		o.weighed, o.extra = n, o.extra+o.emits.Values.Weighed(o.scale, o.weighed, n).Extra()
	}
}

// AssignTokens is part of [Buffer].
func (o *Output) AssignTokens(first, end int32) {
	o.from, o.to = o.emits.Span(first, end)
	o.assignTokens(o.emits.Calls[o.from:o.to], first)
}

// Send is part of [Buffer].
func (o *Output) Send() {
	o.weigh()
	n := o.to - o.from
	o.send(outgoing{values: o.emits.Values, first: o.from, n: n, yields: n == o.emits.Len() && len(o.routers) == 1 && !o.borrowed}, o.extra)
}

// assignTokens takes the number of each value's parent, counting from first.
func (o *Output) assignTokens(parents []int32, first int32) {
	if len(parents) == 0 {
		return
	}
	for _, r := range o.routers {
		r.assignTokens(parents, first)
	}
}

// send routes values that have at most so much extra weight. Only if they have any are their batches weighed.
func (o *Output) send(values outgoing, extra int) {
	if values.n == 0 {
		return
	}
	for k, r := range o.routers {
		if extra > 0 {
			r.scale, r.port.unsent = r.edge.wiring.scale, r.port.unsent+extra
		}
		p, sent := &o.placements[k], values
		sent.values = p.sent(values.values)
		r.route(sent, p)
	}
}

// Reset is part of [Buffer].
func (o *Output) Reset() {
	o.emits.Reset()
	o.weighed, o.extra = 0, 0
	if !o.needsPlacing {
		return
	}
	for k, r := range o.routers {
		p := &o.placements[k]
		if p.parts != nil {
			p.parts.Truncate(0)
		}
		clear(p.encoded)
		p.places, p.encoded = p.places[:0], p.encoded[:0]
		r.flow.keys.take(&p.keys)
	}
}
