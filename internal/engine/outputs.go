package engine

import "github.com/gale-stream/gale/internal/call"

// Side is the code of a bolt's further output. It is a [SideOutput] of the output's type.
type Side interface {
	connect(t *task) sideOutlet
}

// SideOutput is the name of a further output that carries T.
type SideOutput[T any] string

func (s SideOutput[T]) connect(t *task) sideOutlet {
	return &typedOutput[T]{name: string(s), out: newOutlet[T](t, string(s))}
}

// sideOutlet is a further output of one task.
type sideOutlet interface {
	newOutput() (output, call.Side)
}

// output is what one invocation has emitted to one output, whatever its type.
type output interface {
	// choose picks the calls from first on, and before end, and endows what they emitted.
	choose(first, end int32)
	// send sends what the chosen calls emitted.
	send()
	reset()
}

type typedOutput[T any] struct {
	name   string
	out    outlet[T]
	emits  *call.Emits[T]
	chosen call.Emits[T]
}

func (o *typedOutput[T]) newOutput() (output, call.Side) {
	emits := new(call.Emits[T])
	return &typedOutput[T]{out: o.out, emits: emits}, call.Side{Name: o.name, Emits: emits}
}

func (o *typedOutput[T]) choose(first, end int32) {
	o.chosen = o.emits.Span(first, end)
	o.out.endow(o.chosen.Calls, first)
}

func (o *typedOutput[T]) send()  { o.out.send(&o.chosen) }
func (o *typedOutput[T]) reset() { o.emits.Reset() }
