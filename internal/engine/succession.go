package engine

import (
	"slices"

	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/spec"
)

// TakesTraffic reports whether any of the spouts takes traffic when it is told to listen, and whether all do.
func (p *Program) TakesTraffic() (some, all bool) {
	all = true
	for _, part := range p.parts {
		if s, ok := part.(task.SpoutPart); ok {
			some, all = some || s.TakesTraffic(), all && s.TakesTraffic()
		}
	}
	return some, all
}

// CarriesOver reports whether workers depend on those before them having finished: for state or positions, for the
// epochs of a shadowed sink, for what a bolt emits in its last Tick, for an outbox, or for the order of a sink's tuples.
func (p *Program) CarriesOver() bool {
	s, ordered := &p.spec, map[string]bool{}
	for i := range s.Components {
		c := &s.Components[i]
		ordered[c.Name] = c.Kind == spec.Spout && !c.Source.Port
		for _, in := range c.Inputs {
			ordered[c.Name] = ordered[c.Name] || ordered[in.From] && keepsOrder(c, in.Grouping)
		}
		if c.Calls.Shadow > 0 || c.Kind == spec.Bolt && c.Calls.Tick > 0 || c.Kind == spec.Sink && ordered[c.Name] {
			return true
		}
	}
	return s.Checkpoints() || p.HasOutboxes()
}

// keepsOrder reports whether a component finishes related tuples of an input in the order in which they were sent.
func keepsOrder(c *spec.Component, g spec.Grouping) bool {
	spreads := g == spec.Shuffle || g == spec.RoundRobin || g == spec.PartialKey
	return c.Calls.Waits <= 1 && !c.Kind.IsGate() && (!spreads || c.Parallelism == 1)
}

// Exclusive names a component whose task in this open worker is [task.Task.Exclusive], or returns "".
func (w *Worker) Exclusive() string {
	if i := slices.IndexFunc(w.tasks, (*task.Task).Exclusive); i >= 0 {
		return w.tasks[i].Component.Name
	}
	return ""
}

// InOpen reports whether the worker has loaded its state, and a task's Open has failed or has yet to return. Any
// goroutine may call it.
func (w *Worker) InOpen() bool { return w.inOpen.Load() }
