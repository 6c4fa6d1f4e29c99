package engine

import "github.com/gale-stream/gale/internal/engine/call"

// Side is the code of a bolt's further output. It is a [SideOutput] of the output's type.
type Side interface {
	connect(t *task) sideOutlet
}

// SideOutput is the name of a further output that carries T.
type SideOutput[T any] string

func (s SideOutput[T]) connect(t *task) sideOutlet {
	return namedOutlet[T]{name: string(s), out: newOutlet[T](t, string(s))}
}

// sideOutlet is a further output of one task.
type sideOutlet interface {
	newOutput() (output, call.Side)
}

type namedOutlet[T any] struct {
	name string
	out  outlet[T]
}

func (n namedOutlet[T]) newOutput() (output, call.Side) {
	o := newTypedOutput(n.out, new(call.Emits[T]))
	return &o, call.Side{Name: n.name, Emits: o.emits}
}

// output is what one invocation has emitted to one output, whatever its type.
type output interface {
	// place and sift run user code, without the task's lock. One of them must come before send.
	place() error
	sift() []call.Misfit
	// beginStride comes before a stride, and endCall after each of its calls, without the lock. That
	// places what the call has emitted, and reports whether the stride may go on.
	beginStride(calls int)
	endCall(i int) (more bool, err error)
	// salvage returns what a stride's first calls have emitted, while the next is still running.
	salvage(calls int) output
	// choose picks the calls from first on, and before end, and endows what they emitted.
	choose(first, end int32)
	// send sends what the chosen calls emitted.
	send()
	reset()
}

type typedOutput[T any] struct {
	out          outlet[T]
	emits        *call.Emits[T]
	needsPlacing bool
	placings     []placing // by router
	from, to     int       // the chosen values
	pinned       pinned[T]
	// soleKeyed and hash are set if the only reader is by key, and does not marshal.
	soleKeyed *placing
	hash      func(T) uint64
}

func newTypedOutput[T any](out outlet[T], emits *call.Emits[T]) typedOutput[T] {
	o := typedOutput[T]{out: out, emits: emits, needsPlacing: out.needsPlacing(), placings: make([]placing, len(out))}
	for k := range o.placings {
		o.placings[k].sample = keyPicker{stride: firstStride, skip: firstStride}
	}
	if out.soleKeyed() {
		o.soleKeyed, o.hash = &o.placings[0], out[0].Hash
	}
	return o
}

func (o *typedOutput[T]) choose(first, end int32) {
	o.from, o.to = o.emits.Span(first, end)
	o.out.endow(o.emits.Calls[o.from:o.to], first)
}

func (o *typedOutput[T]) send() { o.out.send(o.emits.Values[o.from:o.to], o.placings, o.from) }

func (o *typedOutput[T]) reset() {
	if o.emits.Reset(); !o.needsPlacing {
		return
	}
	for k, r := range o.out {
		p := &o.placings[k]
		clear(p.encoded)
		p.places, p.encoded = p.places[:0], p.encoded[:0]
		r.flow.keys.take(&p.sample)
	}
}
