package call

import (
	"fmt"
	"reflect"

	"github.com/gale-stream/gale/internal/base/column"
)

// Side is a side output that the topology has declared for a bolt, whether or not anything reads it.
type Side struct {
	Emits
	Name string
	Type reflect.Type
	// Unread is set if nothing reads it. Its values are then dropped as they are emitted.
	Unread bool
}

// EmitAside emits v on the side output of that name, for a task or for AnyTask. It panics unless the topology has
// declared that output, with that type.
func EmitAside[T any](s *Scope, name string, task int, v T) {
	if side := s.side(name); side != nil {
		if c, ok := side.Values.(*column.Of[T]); ok {
			if !side.Unread {
				side.note(s.Index, task)
				c.Values = append(c.Values, v)
			}
			return
		}
	}
	panic(s.sideError(name, reflect.TypeFor[T]()))
}

// side returns the side output of that name, or nil.
func (s *Scope) side(name string) *Side {
	for i := range s.Sides {
		if s.Sides[i].Name == name {
			return &s.Sides[i]
		}
	}
	return nil
}

// note records which call has emitted the next value, and for which task.
func (side *Side) note(call int32, task int) {
	if task != AnyTask {
		side.Aim(task)
	}
	side.Calls = append(side.Calls, call)
}

// sideError explains why the bolt has no output with that name and type.
func (s *Scope) sideError(name string, emitted reflect.Type) error {
	var declared []string
	for _, side := range s.Sides {
		if side.Name == name {
			return fmt.Errorf("the output %q carries %v, but the bolt emitted %v; use the same bolt.Output for Emit and topology.Output",
				name, side.Type, emitted)
		}
		declared = append(declared, side.Name)
	}
	others := "no side outputs"
	if len(declared) > 0 {
		others = fmt.Sprintf("only %q", declared)
	}
	return fmt.Errorf("the output %.80q is not declared, and the bolt has %s; correct the name, or declare it with topology.Output, even if nothing reads it",
		name, others)
}
