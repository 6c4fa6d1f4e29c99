package nimbus

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
)

// Range is the whole numbers from Min to Max.
type Range struct{ Min, Max int }

// Bounds is what nimbus may make of a topology's size.
type Bounds struct {
	// Slots bounds the slots of all workers together, as topology.Autoscale does.
	Slots Range
	// Tasks bounds parallelism by the name of the component, and declares what topology.AutoscaleTasks does.
	Tasks map[string]Range
}

// Autoscaling is what nimbus may do about a topology's size, and what it has done.
type Autoscaling struct {
	// Bounds has zero Slots if autoscaling has been stopped.
	Bounds Bounds
	// Suspended says why nimbus does not scale the topology at present, though it has bounds.
	Suspended string
	// Limit says what is in the way, while the topology needs more than it can be given.
	Limit string
	// Changes counts the decisions that have changed its size. Decisions holds the latest 20, the oldest first.
	Changes   int
	Decisions []Decision
}

// Decision is one decision of the autoscaler.
type Decision struct {
	At time.Time
	// Action is "hold" if the size stays. Otherwise it is "grow", "catch-up", "shrink", "revert" or "fit".
	Action string
	// Reason says why, for people.
	Reason string
	// Workers and Slots, of each worker, are what the topology is to have.
	Workers, Slots int
	// Parallelism holds the new number of tasks of each component for which that changes.
	Parallelism map[string]int
}

// Autoscale has nimbus size a running topology for its load, within bounds. What they leave at zero stays as it is.
// Nimbus forgets what it has learnt, so it tries again what has not helped before.
func (c *Client) Autoscale(ctx context.Context, name string, to Bounds) (*Status, error) {
	rebound := spec.Rebound{Slots: spec.Range(to.Slots), Tasks: map[string]spec.Range{}}
	for component, tasks := range to.Tasks {
		rebound.Tasks[component] = spec.Range(tasks)
	}
	if slots := to.Slots; slots != (Range{}) && (slots.Min < 1 || slots.Max < slots.Min) {
		return nil, mark(fmt.Errorf("the slots are bounded from %d to %d; choose a Min of at least 1, and at most Max", slots.Min, slots.Max), ErrInvalid)
	}
	return c.rebound(ctx, name, rebound)
}

// StopAutoscaling leaves a topology at the size that it has.
func (c *Client) StopAutoscaling(ctx context.Context, name string) (*Status, error) {
	return c.rebound(ctx, name, spec.Rebound{Off: true})
}

func (c *Client) rebound(ctx context.Context, name string, to spec.Rebound) (*Status, error) {
	return c.change(ctx, name, func(ctx context.Context, name string) (control.Status, error) {
		return c.session.Autoscale(ctx, name, to)
	})
}

func newAutoscaling(raw *control.Autoscaling) *Autoscaling {
	if raw == nil {
		return nil
	}
	a := &Autoscaling{Bounds: Bounds{Slots: Range(raw.Slots), Tasks: map[string]Range{}}, Suspended: raw.Suspended, Limit: raw.Limit, Changes: raw.Changes}
	for component, tasks := range raw.Tasks {
		a.Bounds.Tasks[component] = Range(tasks)
	}
	for _, d := range raw.Decisions {
		a.Decisions = append(a.Decisions, Decision{
			At: d.At, Action: string(d.Action), Reason: d.Reason, Workers: d.Workers, Slots: d.Slots, Parallelism: maps.Clone(d.Parallelism),
		})
	}
	return a
}
