package operator

import (
	"context"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// State is the keyed state of a bolt. It hides the types of the keys and values, and where they are kept.
type State[In, Out any] interface {
	// Open returns one task's state, which is empty.
	Open(t *task.Task) Backend[In, Out]
	// Fits returns an error unless into is a map of the state's key and value types.
	Fits(into any) error
}

// Backend keeps one task's keyed state. Between Bind and Unbind the state belongs to the bolt while a
// call runs, and to the task otherwise.
type Backend[In, Out any] interface {
	// NewBolt makes a bolt that will use the state, through a [keyed.Handle].
	NewBolt() bolt.Bolt[In, Out]
	// Bind lets the latest bolt use the state. call says which call of a stride is running. Unbind takes
	// the state away from a bolt that has hung, and may come during a call.
	Bind(call *int32)
	Unbind()

	// Begin comes before a call or a stride. Undo takes back the writes of the calls from the given one on.
	// Confirm makes the other writes final, and returns the number of keys.
	Begin()
	Undo(call int32)
	Confirm() (keys int)
	// Written reports whether there are writes to confirm.
	Written() bool

	// EndEpoch comes at the end of each epoch, and Snapshot after it if the epoch is saved.
	EndEpoch()
	Snapshot(s *recovery.Snapshot)
	// Load replaces the state by the task's keys in all, which merges the pieces of the bolt's tasks.
	// The expendable fields of stored values may be dropped.
	Load(ctx context.Context, all *checkpoint.Piece, expendable []string) error
	// CopyTo adds the state to a map that [State.Fits].
	CopyTo(into any) error
}

func (p *pair[In, Out]) CopyState(into any) error {
	p.Lock()
	defer p.Unlock()
	p.state.Begin() // so that keys which have expired are gone
	return p.state.CopyTo(into)
}

var _ task.StatefulPart = (*Bolt[struct{}, struct{}])(nil)

// CheckState makes a bolt that has a State a [task.StatefulPart].
func (part *Bolt[In, Out]) CheckState(into any) error { return part.State.Fits(into) }
