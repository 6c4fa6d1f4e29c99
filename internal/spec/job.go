package spec

import "github.com/gale-stream/gale/nimbus/scheduler"

// Job returns a valid spec as the scheduler sees it, with nothing measured. Its edges are in the order of
// [Spec.Edges].
func (s *Spec) Job() scheduler.Job {
	job := scheduler.Job{Workers: s.Workers, Forks: s.Forks()}
	for i := range s.Components {
		c := &s.Components[i]
		component := scheduler.Component{
			Name: c.Name, Parallelism: c.Parallelism, Waits: c.Calls.Waits, Deadline: c.Source.LessMargin(c.Source.Deadline),
			Tags: c.Needs.Tags, Memory: c.Needs.Memory, Pins: c.Needs.Pins,
		}
		if c.Kind.IsGate() {
			component.Beside = c.Inputs[0].From
		}
		job.Components = append(job.Components, component)
	}
	for _, e := range s.Edges() {
		job.Edges = append(job.Edges, scheduler.Edge{From: e.From, To: e.To})
	}
	return job
}
