package core

import (
	"slices"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// stranded reports whether t could not start where nimbus moved it to.
func (t *Topology) stranded() bool { return t.Course.Moving && t.Crashes > 0 && t.Fallback == nil }

// retreat returns a copy of t at the width of its origin, if a move to another width has stranded it, and
// there is room to go back. Otherwise it returns nil.
func (p planner) retreat(t *Topology) *Topology {
	width := control.Width{Workers: len(t.Course.Origin.Workers), Slots: t.Course.OriginSlots}
	if !t.stranded() || width.Total() == 0 || width == t.Width() {
		return nil
	}
	former := *t
	if former.Submission = t.At(width); !p.hasRoomFor(&former, t.Course.Origin) {
		return nil
	}
	return &former
}

func (p planner) hasRoomFor(t *Topology, placement scheduler.Placement) bool {
	room := map[string]int{}
	for _, s := range p.candidates(&t.Submission, nil) {
		room[s.Name] = s.Free
	}
	return len(placement.Workers) == t.Spec.Workers && !slices.ContainsFunc(placement.Workers, func(name string) bool {
		room[name] -= t.Slots
		return room[name] < 0
	})
}
