package advisor

import (
	"fmt"
	"slices"

	"github.com/gale-stream/gale/internal/spec"
)

// Size is how many workers a topology has, how many tasks each component has, and how many slots each worker has.
type Size struct {
	Workers     int   `json:"workers"`
	Parallelism []int `json:"parallelism"`
	Slots       int   `json:"slots,omitempty"`
}

// Total returns the slots of all the workers.
func (s Size) Total() int { return s.Workers * s.Slots }

// Equal reports whether two sizes are the same.
func (s Size) Equal(other Size) bool {
	return s.Workers == other.Workers && s.Slots == other.Slots && slices.Equal(s.Parallelism, other.Parallelism)
}

// Limits says which sizes a topology may have.
type Limits struct {
	// Slots bounds the slots of all workers together. Workers is the fewest workers, where the slots allow.
	Slots   spec.Range `json:"slots"`
	Workers int        `json:"workers"`
	// Tasks is indexed like the components.
	Tasks []TaskLimit `json:"tasks"`
}

// TaskLimit is the range of a component's parallelism.
type TaskLimit struct {
	spec.Range
	// Why says why it can have no more, and what to do.
	Why string `json:"why"`
}

// LimitsOf returns the limits of a valid spec. Without bounds, they are those of a rebalance, whose operator
// judges what is safe.
func LimitsOf(s *spec.Spec) Limits {
	limits := Limits{Slots: spec.Range{Min: 1, Max: spec.MaxScaledSlots}, Workers: s.Workers}
	most := min(spec.MaxParallelism, spec.MaxTasks/len(s.Components))
	if s.Bounds.On() {
		limits.Slots, limits.Workers = s.Bounds.Slots, max(s.Bounds.Workers, 1)
	}
	for i := range s.Components {
		limits.Tasks = append(limits.Tasks, taskLimit(s, &s.Components[i], max(most, s.Components[i].Parallelism)))
	}
	return limits
}

func taskLimit(s *spec.Spec, c *spec.Component, most int) TaskLimit {
	const tasksPerSlot = 2
	fixed := spec.Range{Min: c.Parallelism, Max: c.Parallelism}
	allow := fmt.Sprintf("'gale autoscale %s %s=MIN-MAX'", s.Name, c.Name)
	declared, named := s.Bounds.Tasks[c.Name]
	switch indivisible, undeclared := c.WhyIndivisible(), c.WhyUndeclared(); {
	case indivisible != "":
		return TaskLimit{fixed, indivisible + "; make it quicker, or group its input by key"}
	case !s.Bounds.On():
		return TaskLimit{spec.Range{Min: 1, Max: most}, fmt.Sprintf("it can have no more than %d tasks", most)}
	case named:
		declared = spec.Range{Min: min(declared.Min, most), Max: min(declared.Max, most)}
	case undeclared != "":
		return TaskLimit{fixed, undeclared + "; if more tasks give the same results, allow them with " + allow}
	default:
		declared = spec.Range{Min: 2, Max: min(max(tasksPerSlot*s.Bounds.Slots.Max, c.Parallelism), most)}
	}
	return TaskLimit{declared, fmt.Sprintf("its tasks are bounded at %d; allow more with %s", declared.Max, allow)}
}

// allows reports whether a size is within the limits.
func (l Limits) allows(size Size) bool {
	for i, n := range size.Parallelism {
		if l.Tasks[i].Clamp(n) != n {
			return false
		}
	}
	return l.Slots.Clamp(size.Total()) == size.Total()
}

// atLeast returns the limits without the sizes that are smaller than the given size in any respect.
func (l Limits) atLeast(size Size) Limits {
	return l.narrowed(size, func(r *spec.Range, n int) { r.Min = r.Clamp(n) })
}

// atMost returns the limits without the sizes that are larger than the given size in any respect.
func (l Limits) atMost(size Size) Limits {
	return l.narrowed(size, func(r *spec.Range, n int) { r.Max = r.Clamp(n) })
}

func (l Limits) narrowed(size Size, narrow func(*spec.Range, int)) Limits {
	l.Tasks = slices.Clone(l.Tasks)
	narrow(&l.Slots, size.Total())
	for i, n := range size.Parallelism {
		narrow(&l.Tasks[i].Range, n)
	}
	return l
}
