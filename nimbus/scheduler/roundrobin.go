package scheduler

import (
	"slices"

	"github.com/gale-stream/gale/topology/spec"
)

// roundRobin returns the worker of each task. Each component's tasks spread evenly, and so do the
// components that have a single task, which are dealt first. A gate's tasks go with those that
// feed them.
func roundRobin(s *spec.Spec) []int {
	workers := make([][]int, len(s.Components))
	dealt := 0
	for _, single := range []bool{true, false} {
		for i := range s.Components {
			c := &s.Components[i]
			if (c.Parallelism == 1) != single {
				continue
			}
			if len(c.Inputs) == 1 && c.Inputs[0].Grouping == spec.Forward {
				workers[i] = workers[s.Index(c.Inputs[0].From)]
				continue
			}
			for range c.Parallelism {
				workers[i] = append(workers[i], dealt%s.Workers)
				dealt++
			}
		}
	}
	return slices.Concat(workers...)
}
