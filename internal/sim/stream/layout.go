package stream

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// spec returns the topology as nimbus would see it. It may be invalid.
func (s *Scenario) spec() *spec.Spec {
	t := &spec.Spec{
		Name: "scenario", Workers: s.Workers, Budgets: s.Budgets, Timing: deadline.Leased, Epoch: time.Second,
		Policy: s.Policy, Ageing: s.Ageing, Components: make([]spec.Component, len(s.Components)),
	}
	for _, a := range s.Applications {
		t.Applications = append(t.Applications, spec.Application{Name: a.Name, Weight: cmp.Or(a.Weight, 1)})
	}
	earlier := map[string]*spec.Component{}
	connect := func(in *Input, grouping spec.Grouping) spec.Input {
		if from, o := earlier[in.From], (spec.Output{Name: in.output()}); from != nil && !slices.Contains(from.Outputs, o) {
			from.Outputs = append(from.Outputs, o)
		}
		return spec.Input{From: in.From, Output: in.output(), Grouping: grouping}
	}
	for i := range s.Components {
		c, out := &s.Components[i], &t.Components[i]
		*out = spec.Component{
			Name: c.Name, Kind: c.Kind, Parallelism: max(c.Parallelism, 1), AtLeast: c.AtLeast, Each: c.Items > 0,
			Source: spec.Source{Deadline: c.Deadline, Guarantee: c.Guarantee, Live: c.Live, Margin: c.Margin},
			Calls:  spec.Calls{Length: c.Length, Waits: c.Waits, Detached: c.Detached, HangAfter: time.Minute},
		}
		if application, _, qualified := strings.Cut(c.Name, "."); qualified {
			out.Application = application
		}
		if c.Shadowed {
			out.Calls.Shadow = 1
		}
		for _, in := range c.Inputs {
			grouping, from := cmp.Or(in.Grouping, spec.Shuffle), earlier[in.From]
			if from != nil && c.Kind.IsGate() {
				grouping, out.Parallelism = spec.Forward, from.Parallelism
			}
			if in.Branch != nil {
				out.Within = spec.Branch{Gate: in.From, Index: *in.Branch}
			} else if from != nil {
				out.Within = from.Within
			}
			out.Inputs = append(out.Inputs, connect(&in, grouping))
		}
		earlier[c.Name] = out
	}
	for i := range s.Components {
		for _, in := range s.Components[i].Returns {
			t.Components[i].Returns = append(t.Components[i].Returns, connect(&in, spec.Return))
		}
	}
	return t
}

// inputs returns the input of each of the spec's edges.
func (s *Scenario) inputs() (inputs []Input) {
	for i := range s.Components {
		inputs = append(append(inputs, s.Components[i].Inputs...), s.Components[i].Returns...)
	}
	return inputs
}

// place asks the scheduler where the topology runs.
func (s *Scenario) place(t *spec.Spec) (scheduler.Job, scheduler.Placement, error) {
	var offers []scheduler.Supervisor
	classes := map[string]bool{}
	for _, v := range s.supervisors() {
		offers, classes[v.Class] = append(offers, v.offer(v.Slots)), true
	}
	job := t.Job()
	job.Slots, job.Policy = s.Slots, s.Placement
	// Like nimbus before a benchmark, it deals the tasks out in turn while it knows of no speeds.
	if s.Placement != "" || slices.ContainsFunc(s.Components, func(c Component) bool { return len(c.Speeds) > 0 }) {
		s.rate(&job, t, classes)
	}
	p := scheduler.Place(offers, &job)
	if p.Obstacle != "" {
		return job, p, errors.New(p.Obstacle)
	}
	return job, p, nil
}

func (v *Supervisor) offer(free int) scheduler.Supervisor {
	return scheduler.Supervisor{Name: v.Name, Class: v.Class, Free: free}
}

// rate tells a job what its components cost on each class of supervisor.
func (s *Scenario) rate(job *scheduler.Job, t *spec.Spec, classes map[string]bool) {
	rates, inputs, roots := s.rates(t), s.inputs(), math.SmallestNonzeroFloat64
	for i := range s.Components {
		if s.Components[i].Kind == spec.Spout {
			roots += rates[i]
		}
	}
	for i := range s.Components {
		c, rated := &s.Components[i], &job.Components[i]
		rated.PerRoot = rates[i] / roots
		if seconds := (c.Cost.Sampler().Mean + c.Overhead).Seconds(); seconds > 0 && !c.Kind.IsGate() {
			rated.Rates = map[string]float64{}
			for class := range classes {
				rated.Rates[class] = cmp.Or(c.Speeds[class], 1) / seconds
			}
		}
	}
	for i := range job.Edges {
		job.Edges[i].PerRoot = rates[job.Edges[i].From] / roots * inputs[i].tuples()
	}
}

// visits returns how many tuples each component gets, if each spout emits the given number.
func (s *Scenario) visits(t *spec.Spec, roots func(spout int) float64) []float64 {
	visits, inputs := make([]float64, len(s.Components)), s.inputs()
	for i := range s.Components {
		if s.Components[i].Kind == spec.Spout {
			visits[i] = roots(i)
		}
	}
	for i, e := range t.Edges() {
		tuples := visits[e.From] * inputs[i].tuples()
		if inputs[i].Branch != nil {
			tuples *= float64(max(s.Components[e.From].Items, 1))
		}
		switch e.Grouping {
		case spec.Return:
		case spec.All:
			visits[e.To] += tuples * float64(t.Components[e.To].Parallelism)
		default:
			visits[e.To] += tuples
		}
	}
	return visits
}

// seconds returns the mean time of one of its tuples: that in a task, and that on an executor.
func (c *Component) seconds() (task, executor float64) {
	cost, overhead := c.Cost.Sampler().Mean.Seconds(), c.Overhead.Seconds()
	if c.Waits > 0 {
		return max(cost/float64(c.Waits), overhead), overhead
	}
	return cost + overhead, cost + overhead
}

// rates returns about how many tuples a second each component gets. A spout with no arrivals is
// taken to have the topology to itself, and its rate is infinite if nothing limits it.
func (s *Scenario) rates(t *spec.Spec) []float64 {
	return s.visits(t, func(spout int) float64 {
		if a := s.Components[spout].Arrivals; a != nil {
			return a.Expected(s.duration(), s.Load) / s.duration().Seconds()
		}
		var slowest, work float64
		for i, n := range s.visits(t, only(spout)) {
			task, executor := s.Components[i].seconds()
			slowest, work = max(slowest, n*task/float64(t.Components[i].Parallelism)), work+n*executor
		}
		return 1 / max(slowest, work/float64(s.Workers*s.Slots))
	})
}

// only gives one root to a spout, and none to the others.
func only(spout int) func(int) float64 {
	return func(other int) float64 {
		if other == spout {
			return 1
		}
		return 0
	}
}
