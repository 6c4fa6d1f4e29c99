package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/planner"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// whyNeverScaled says why nimbus would not scale t, whatever its bounds. It returns "" if nimbus would.
func whyNeverScaled(t *state.Topology) string {
	if !t.Policy().SharesSlots {
		return "it is a local run"
	}
	return planner.WhyUnmovable(t)
}

// whyNotScaled is whyNeverScaled, with the reasons that pass.
func whyNotScaled(t *state.Topology) string {
	if t.Paused {
		return "it is paused"
	}
	return whyNeverScaled(t)
}

// admitBounds refuses a submission whose bounds nimbus could not act on, and otherwise completes them. A new
// version of a topology that is being scaled starts at the size that the load has led to, if there is room.
func admitBounds(s *state.Cluster, sub *control.Submission, old *state.Topology, own state.Slots) error {
	bounds := &sub.Spec.Bounds
	if !bounds.On() || !state.PolicyOf(sub).SharesSlots {
		return nil
	}
	if why := whyNeverScaled(&state.Topology{Submission: *sub}); why != "" {
		return fmt.Errorf("autoscaling would move %s, and %s. To run it at a fixed size, submit it with --autoscale off", sub.Spec.Name, why)
	}
	bounds.Workers = cmp.Or(bounds.Workers, sub.Spec.Workers)
	if !old.Live() || !old.Spec.Bounds.On() {
		return nil
	}
	limits, resize := advisor.LimitsOf(&sub.Spec), control.Resize{Parallelism: map[string]int{}}
	if width := clampWidth(old.Width(), limits.Slots); width.Total() > sub.Width().Total() {
		resize.Workers, resize.Slots = width.Workers, width.Slots
	}
	for i := range sub.Spec.Components {
		if c := &sub.Spec.Components[i]; c.WhyIndivisible() == "" && old.Spec.Index(c.Name) >= 0 {
			resize.Parallelism[c.Name] = limits.Tasks[i].Clamp(max(c.Parallelism, old.Spec.Components[old.Spec.Index(c.Name)].Parallelism))
		}
	}
	if size, err := resize.Apply(&sub.Spec); err == nil && planner.CheckFit(s, new(sub.Sized(size)), own) == nil {
		*sub = sub.Sized(size)
	}
	return nil
}

// clampWidth brings a width's slots within a range. It takes workers away only if it cannot be done otherwise.
func clampWidth(width control.Width, within spec.Range) control.Width {
	total := within.Clamp(width.Total())
	for workers := width.Workers; workers > 1; workers-- {
		if slots := min((total+workers-1)/workers, within.Max/workers); workers*slots >= within.Min {
			return control.Width{Workers: workers, Slots: slots}
		}
	}
	return control.Width{Workers: 1, Slots: total}
}

// rebound returns the command that changes t's bounds.
func rebound(s *state.Cluster, t *state.Topology, c control.Change) ([]state.Command, error) {
	switch why := whyNeverScaled(t); {
	case t.Scaling.Request == c.ID, c.Rebound.Off && !t.Spec.Bounds.On():
		return nil, nil
	case !t.Live():
		return nil, errEnded(t)
	case s.OtherVersion(t) != nil:
		return nil, errBeingReplaced(t)
	case why != "" && !c.Rebound.Off:
		return nil, fmt.Errorf("autoscaling would move %s, and %s", t.Spec.Name, why)
	}
	bounds, err := c.Rebound.Apply(t.Spec)
	if err != nil {
		return nil, err
	}
	if bounds.On() {
		bounds.Workers = cmp.Or(bounds.Workers, t.AskedWidth().Workers)
	}
	return []state.Command{state.SetBounds{ID: t.ID, Request: c.ID, Bounds: bounds}}, nil
}

// checkBounds refuses a rebalance to a size that the autoscaler would undo at once.
func checkBounds(resized *control.Submission) error {
	s, remedy := &resized.Spec, "change that with 'gale autoscale', or end it with 'gale autoscale "+resized.Spec.Name+" off'"
	if !s.Bounds.On() {
		return nil
	}
	if total := resized.Width().Total(); s.Bounds.Slots.Clamp(total) != total {
		return fmt.Errorf("%s would have %d slots, and is scaled within %v; %s", s.Name, total, s.Bounds.Slots, remedy)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Bounds.Tasks)) {
		if n, within := s.Components[s.Index(name)].Parallelism, s.Bounds.Tasks[name]; within.Clamp(n) != n {
			return fmt.Errorf("%s would have %d tasks, and is scaled within %v; %s", name, n, within, remedy)
		}
	}
	return nil
}

func autoscalingStatus(t *state.Topology) *control.Autoscaling {
	if !t.Spec.Bounds.On() && t.Scaling.Revision == 0 {
		return nil
	}
	status := &control.Autoscaling{Bounds: t.Spec.Bounds, Changes: t.Scaling.Changes, Decisions: append([]control.Decision{}, t.Scaling.Decisions...)}
	if status.On() && t.Live() {
		status.Suspended, status.Limit = whyNotScaled(t), t.Scaling.Memory.Limit
	}
	return status
}
