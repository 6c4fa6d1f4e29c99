package operator

import (
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/exchange"
)

// Side is the code of a bolt's side output. It is a [SideOutput] of the output's type.
type Side interface {
	connect(p *exchange.Port) sideOutlet
}

// sideOutlet is a side output of one task. It makes the buffer of each invocation.
type sideOutlet func() (exchange.Buffer, call.Side)

// SideOutput is the name of a side output that carries T.
type SideOutput[T any] string

func (name SideOutput[T]) connect(p *exchange.Port) sideOutlet {
	outlet := exchange.NewOutlet[T](p, string(name))
	return func() (exchange.Buffer, call.Side) {
		emits := new(call.Emits[T])
		return new(outlet.NewOutput(emits)), call.Side{Name: string(name), Emits: emits}
	}
}
