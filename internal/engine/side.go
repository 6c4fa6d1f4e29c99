package engine

import "github.com/gale-stream/gale/internal/call"

// Side is the code of a bolt's further output. It is a [SideOutput] of the output's type.
type Side interface {
	connect(t *task) sideOutlet
}

// SideOutput is the name of a further output that carries T.
type SideOutput[T any] string

func (s SideOutput[T]) connect(t *task) sideOutlet {
	return &typedSide[T]{name: string(s), out: newOutlet[T](t, string(s))}
}

// sideOutlet is a further output of one task, and sideBuffer what one call has emitted to it.
type (
	sideOutlet interface {
		newBuffer() sideBuffer
	}
	sideBuffer interface {
		side() call.Side
		release() error
		Empty() bool
		Reset()
	}
)

type typedSide[T any] struct {
	call.Emits[T]
	name string
	out  outlet[T]
}

func (s *typedSide[T]) newBuffer() sideBuffer { return &typedSide[T]{name: s.name, out: s.out} }
func (s *typedSide[T]) side() call.Side       { return call.Side{Name: s.name, Emits: &s.Emits} }
func (s *typedSide[T]) release() error        { return s.out.release(&s.Emits) }
