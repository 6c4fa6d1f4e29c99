package faults

import (
	"strings"

	"github.com/gale-stream/gale/internal/spec"
)

// letMove has nimbus move the job by itself, as it does to spread workers after faults. The oracle allows for a
// rebalance at any time, and neither a move nor a decision to scale is more than that.
func (r *run) letMove(moves bool) {
	for i := range r.submission.Spec.Components {
		needs := &r.submission.Spec.Components[i].Needs
		needs.Movable = needs.Movable || moves
	}
}

// giveBounds has nimbus scale the job, unless minSlots is 0: its slots, and the tasks of its aggregates and of each
// stage whose input is spread. Backlogs and slow calls make it grow.
func (r *run) giveBounds(minSlots int) {
	if minSlots == 0 {
		return
	}
	s := &r.submission.Spec
	s.Bounds = spec.Bounds{Slots: spec.Range{Min: minSlots, Max: 6}, Tasks: map[string]spec.Range{}}
	for i := range s.Components {
		c := &s.Components[i]
		if c.Kind == spec.Bolt && c.WhyIndivisible() == "" && (strings.Contains(c.Name, "stage") || strings.HasSuffix(c.Name, aggregateName)) {
			s.Bounds.Tasks[c.Name] = spec.Range{Min: 1, Max: 6}
		}
	}
}
