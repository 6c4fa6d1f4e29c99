package faults

import (
	"strings"

	"github.com/gale-stream/gale/internal/spec"
)

// giveBounds has nimbus scale the job of one seed in four: its slots, and the tasks of its aggregates and of each
// stage whose input is spread. Backlogs and slow calls make it grow. The oracle allows for a rebalance at any time,
// and a decision is no more than that.
func (r *run) giveBounds(seed uint64) {
	if seed%4 != 3 {
		return
	}
	s := &r.submission.Spec
	s.Bounds = spec.Bounds{Slots: spec.Range{Min: 1 + int(seed/4%3), Max: 6}, Tasks: map[string]spec.Range{}}
	for i := range s.Components {
		c := &s.Components[i]
		c.Needs.Movable = true
		if c.Kind == spec.Bolt && c.WhyIndivisible() == "" && (strings.Contains(c.Name, "stage") || strings.HasSuffix(c.Name, aggregateName)) {
			s.Bounds.Tasks[c.Name] = spec.Range{Min: 1, Max: 6}
		}
	}
}
