package core

import (
	"reflect"

	"github.com/gale-stream/gale/internal/control"
)

// Remap changes the values of one of a topology's priority mappings.
type Remap struct {
	ID     control.ID    `json:"id"`
	Change control.Remap `json:"change"`
}

func (Remap) kind() string { return "remap" }

func (c Remap) apply(s *State) bool {
	t := s.Topologies[c.ID]
	if !t.live() {
		return false
	}
	changed, err := c.Change.Apply(t.Spec)
	if err != nil || reflect.DeepEqual(changed.Mappings(), t.Spec.Mappings()) {
		return false
	}
	t.Spec, t.Mapped, t.Revision = changed, s.Revision, s.Revision
	return true
}

func remap(t *Topology, change control.Remap) ([]Command, error) {
	if !t.live() {
		return nil, errEnded(t)
	}
	if _, err := change.Apply(t.Spec); err != nil {
		return nil, err
	}
	return []Command{Remap{ID: t.ID, Change: change}}, nil
}
