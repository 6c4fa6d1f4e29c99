package engine

import (
	"fmt"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/spec"
)

// Program is a topology with its code.
type Program struct {
	spec     spec.Spec
	parts    []task.Part
	wirings  []exchange.Wiring
	outboxes map[string]func(data []byte) error
}

// NewProgram joins a valid spec with a part for each component, a wiring for each edge, and the
// function that receives each outbox.
func NewProgram(s spec.Spec, parts []task.Part, wirings []exchange.Wiring, outboxes map[string]func([]byte) error) *Program {
	return &Program{spec: s, parts: parts, wirings: wirings, outboxes: outboxes}
}

// Spec returns the topology without its code. The caller must not change it.
func (p *Program) Spec() spec.Spec { return p.spec }

// Resized returns the same code under the spec s, which must be valid, and may differ from the
// program's only in its name, its workers and its components' parallelism.
func (p *Program) Resized(s spec.Spec) *Program {
	resized := *p
	resized.spec = s
	return &resized
}

// HasOutboxes reports whether the topology has any outbox.
func (p *Program) HasOutboxes() bool { return len(p.outboxes) > 0 }

// Receive passes a value that a task sent to an outbox on to the program that submitted it.
func (p *Program) Receive(outbox string, data []byte) error {
	receive, ok := p.outboxes[outbox]
	if !ok {
		return fmt.Errorf("the topology has no outbox %q", outbox)
	}
	return guard.Call(func() error { return receive(data) })
}
