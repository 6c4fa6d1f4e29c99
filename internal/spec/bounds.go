package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// MaxScaledSlots is the most slots that bounds may allow.
const MaxScaledSlots = 1 << 16

// Range is the whole numbers from Min to Max.
type Range struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

// Clamp returns the number in the range that is nearest to n.
func (r Range) Clamp(n int) int { return min(max(n, r.Min), r.Max) }

func (r Range) String() string { return fmt.Sprintf("%d-%d", r.Min, r.Max) }

// Bounds is what autoscaling may do to a topology. It is not part of the graph.
type Bounds struct {
	// Slots bounds the slots of all workers together. If it is zero, the topology is not scaled.
	Slots Range `json:"slots,omitzero"`
	// Tasks bounds the parallelism of the bolts that it names, and declares that any in the range gives the
	// same results.
	Tasks map[string]Range `json:"tasks,omitempty"`
	// Workers is the fewest workers, where the slots allow so many. Nimbus sets it.
	Workers int `json:"workers,omitempty"`
}

// On reports whether the topology is scaled.
func (b *Bounds) On() bool { return b.Slots != Range{} }

// String returns the bounds in the form that [ParseRebound] reads.
func (b Bounds) String() string {
	var words []string
	if b.On() {
		words = append(words, b.Slots.String())
	}
	for _, name := range slices.Sorted(maps.Keys(b.Tasks)) {
		words = append(words, name+"="+b.Tasks[name].String())
	}
	return strings.Join(words, ",")
}

// Rebound is a change of bounds. What it leaves out stays as it is.
type Rebound struct {
	Slots Range            `json:"slots,omitzero"`
	Tasks map[string]Range `json:"tasks,omitempty"`
	// Off ends autoscaling. The bounds on tasks are kept for when it is turned on again.
	Off bool `json:"off,omitempty"`
}

// ParseRebound reads "off", or a list such as "2-32,parse=1-16", whose ranges are of slots and of a bolt's tasks.
func ParseRebound(text string) (r Rebound, err error) {
	if text == "off" {
		return Rebound{Off: true}, nil
	}
	for word := range strings.SplitSeq(text, ",") {
		name, numbers, named := strings.Cut(word, "=")
		if !named {
			numbers = word
		}
		from, to, _ := strings.Cut(numbers, "-")
		least, badLeast := strconv.Atoi(from)
		most, badMost := strconv.Atoi(to)
		switch within := (Range{least, most}); {
		case badLeast != nil || badMost != nil || least < 1 || most < least || named && name == "":
			return Rebound{}, fmt.Errorf("%.80q is not a bound; write MIN-MAX for the slots, COMPONENT=MIN-MAX for tasks, or off, "+
				"where MIN is at least 1 and at most MAX", word)
		case !named:
			r.Slots = within
		case r.Tasks == nil:
			r.Tasks = map[string]Range{name: within}
		default:
			r.Tasks[name] = within
		}
	}
	return r, nil
}

// Apply returns the bounds that the valid spec s has after the change, or why it cannot have them.
func (r Rebound) Apply(s Spec) (Bounds, error) {
	tasks := map[string]Range{}
	maps.Copy(tasks, s.Bounds.Tasks)
	maps.Copy(tasks, r.Tasks)
	if s.Bounds.Slots = cmp.Or(r.Slots, s.Bounds.Slots); len(tasks) > 0 {
		s.Bounds.Tasks = tasks
	}
	switch {
	case r.Off:
		s.Bounds.Slots, s.Bounds.Workers = Range{}, 0
	case !s.Bounds.On():
		return Bounds{}, fmt.Errorf("%s has no bounds on its slots; give those too, such as 2-16", s.Name)
	}
	return s.Bounds, s.Validate()
}

// WhyIndivisible says why another parallelism cannot spread a component's work. It returns "" if it can.
func (c *Component) WhyIndivisible() string {
	spreads := []Grouping{Shuffle, RoundRobin, ByKey, PartialKey}
	switch {
	case c.Kind == Spout:
		return "it is a spout, whose tasks divide its source between them"
	case c.Kind.IsGate():
		return "it has a task beside each task of its input"
	case c.Calls.Table != nil:
		return "it is a table, which has one task"
	case slices.ContainsFunc(c.Streams(), func(in Input) bool { return !slices.Contains(spreads, in.Grouping) }):
		return "its grouping does not spread its tuples over more tasks"
	}
	return ""
}

// WhyUndeclared says why another parallelism might change the results of a divisible component, for all that
// Gale can see. It returns "" if it would not. A bolt that is safe with several tasks is safe with any number
// but one, to which this rule would then keep it.
func (c *Component) WhyUndeclared() string {
	switch {
	case c.Parallelism == 1:
		return "it has one task, which may rely on being the only one"
	case c.Calls.Gathers && c.Calls.Window == "":
		return "what its tasks gather may depend on their number"
	}
	return ""
}

func (v *validator) bounds() {
	s, b := v.spec, &v.spec.Bounds
	v.about = ""
	if b.On() {
		v.within("the least number of slots", b.Slots.Min, 1, MaxScaledSlots)
		v.within("the greatest number of slots", b.Slots.Max, min(max(b.Slots.Min, 1), MaxScaledSlots), MaxScaledSlots)
	}
	v.within("the least number of workers", b.Workers, 0, MaxWorkers)
	for _, name := range slices.Sorted(maps.Keys(b.Tasks)) {
		v.about = ""
		i, tasks := s.Index(name), b.Tasks[name]
		if !v.require(InvalidName, i >= 0, fmt.Sprintf("there are bounds on the tasks of %.80q, which is no component", name), "name a bolt or sink") {
			continue
		}
		v.about = name
		why := s.Components[i].WhyIndivisible()
		v.require(InvalidOption, why == "", "its tasks cannot be scaled, since "+why, "remove its bounds")
		v.within("the least number of tasks", tasks.Min, 1, MaxParallelism)
		v.within("the greatest number of tasks", tasks.Max, min(max(tasks.Min, 1), MaxParallelism), MaxParallelism)
	}
}
