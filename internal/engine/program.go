// Package engine runs one worker's share of a topology.
//
// Tasks are passive. Whatever is meant for one is posted to its mailbox, which puts it on the
// ready queue, and an executor then gives it a turn. A task gathers what it emits in a turn and
// flushes it when it runs dry or has worked for a moment, so batches form only under load.
//
// A task's state is guarded by its lock, which is let go while user code runs. That is what lets
// the warden expire the queue behind a slow call, send what earlier calls emitted, and take the
// task away from a call that never returns. Keys, picks and marshalling methods run as part of the
// call that emitted the value, or else in an aside; event times and priorities on the spout's goroutine;
// Observe and Commit on goroutines of their own. All are entered through package guard.
//
// Locks are taken in this order: an outer gate's task, a task inside it, a mailbox or intake, the
// ready queue. No executor waits for anything but these.
package engine

import (
	"fmt"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/spec"
)

// Program is a topology with its code.
type Program struct {
	spec     spec.Spec
	parts    []Part
	wirings  []Wiring
	outboxes map[string]func(data []byte) error
}

// NewProgram joins a valid spec with a part for each component, a wiring for each edge, and the
// function that receives each outbox.
func NewProgram(s spec.Spec, parts []Part, wirings []Wiring, outboxes map[string]func([]byte) error) *Program {
	return &Program{spec: s, parts: parts, wirings: wirings, outboxes: outboxes}
}

// Spec returns the topology without its code. The caller must not change it.
func (p *Program) Spec() spec.Spec { return p.spec }

// Receive passes a value that a task sent to an outbox on to the program that submitted it.
func (p *Program) Receive(outbox string, data []byte) error {
	receive, ok := p.outboxes[outbox]
	if !ok {
		return fmt.Errorf("the topology has no outbox %q", outbox)
	}
	return guard.Call(func() error { return receive(data) })
}

// Part is the code of one component. It hides the component's types.
type Part interface {
	newRole(t *task) role
}
