package scheduler

import "github.com/gale-stream/gale/internal/spec"

// JobOf returns the job of a valid spec, with nothing measured. Edge i is that of [spec.Spec.Edges].
func JobOf(s *spec.Spec) Job {
	job := Job{Workers: s.Workers, Forks: s.Forks()}
	for i := range s.Components {
		c := &s.Components[i]
		component := Component{
			Name: c.Name, Parallelism: c.Parallelism, Waits: c.Calls.Waits, Deadline: c.Source.Deadline - c.Source.Margin,
			Tags: c.Needs.Tags, Memory: c.Needs.Memory, Pins: c.Needs.Pins,
		}
		if c.Kind.IsGate() {
			component.Beside = c.Inputs[0].From
		}
		job.Components = append(job.Components, component)
	}
	for _, e := range s.Edges() {
		job.Edges = append(job.Edges, Edge{From: e.From, To: e.To})
	}
	return job
}
