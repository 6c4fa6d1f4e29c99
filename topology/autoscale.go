package topology

import "github.com/gale-stream/gale/internal/spec"

// Autoscale lets nimbus size the topology for its load and deadlines, with from least to most slots in all its
// workers together. It also sets the parallelism of each bolt that has several tasks, unless that might change
// results. [AutoscaleTasks] lets it set that of any other bolt. A local run ignores both.
func Autoscale(least, most int) Setting {
	return Setting{func(s *spec.Spec) { s.Bounds.Slots = spec.Range{Min: least, Max: most} }}
}

// AutoscaleTasks bounds the parallelism that [Autoscale] gives the named bolt or sink. It declares that any
// parallelism in the range gives the same results: the tasks share nothing unguarded, and nothing depends on their
// number, or on the order of tuples that pass through different tasks.
func AutoscaleTasks(component string, least, most int) Setting {
	return Setting{func(s *spec.Spec) {
		if s.Bounds.Tasks == nil {
			s.Bounds.Tasks = map[string]spec.Range{}
		}
		s.Bounds.Tasks[component] = spec.Range{Min: least, Max: most}
	}}
}
