package control

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Size is the part of a submission that a rebalance changes.
type Size struct {
	Workers int `json:"workers"`
	// Parallelism holds the parallelism of each component.
	Parallelism []int `json:"parallelism"`
	// Slots is how many each worker has. Zero leaves that as it is.
	Slots int `json:"slots,omitempty"`
}

// Size returns the submission's size, with its slots.
func (s *Submission) Size() Size {
	size := SizeOf(&s.Spec)
	size.Slots = s.Slots
	return size
}

// Sized returns a copy of s with another size, which must have a parallelism for each of its components.
func (s *Submission) Sized(size Size) Submission {
	resized := *s
	resized.Spec, resized.Slots = size.Of(s.Spec), cmp.Or(size.Slots, s.Slots)
	return resized
}

// SizeOf returns the size of s, which knows nothing of slots.
func SizeOf(s *spec.Spec) Size {
	size := Size{Workers: s.Workers}
	for i := range s.Components {
		size.Parallelism = append(size.Parallelism, s.Components[i].Parallelism)
	}
	return size
}

// Of returns a copy of s with this size, which must have a parallelism for each of its components.
func (size Size) Of(s spec.Spec) spec.Spec {
	s.Workers, s.Components = size.Workers, slices.Clone(s.Components)
	for i := range s.Components {
		s.Components[i].Parallelism = size.Parallelism[i]
	}
	return s
}

// Resize is a change of size or placement. What it leaves out stays as it is.
type Resize struct {
	Workers int `json:"workers,omitempty"`
	// Slots is how many each worker has.
	Slots int `json:"slots,omitempty"`
	// Parallelism is keyed by the component's name. A race or join follows its input.
	Parallelism map[string]int   `json:"parallelism,omitempty"`
	Policy      scheduler.Policy `json:"policy,omitempty"`
}

// Apply returns the size that the valid spec s has after the change, or why it cannot have it.
func (r Resize) Apply(s *spec.Spec) (Size, error) {
	size := SizeOf(s)
	size.Workers, size.Slots = cmp.Or(r.Workers, size.Workers), r.Slots
	if err := ValidSlots(cmp.Or(r.Slots, 1)); err != nil {
		return Size{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(r.Parallelism)) {
		i := s.Index(name)
		if i < 0 {
			var names []string
			for i := range s.Components {
				names = append(names, s.Components[i].Name)
			}
			return Size{}, fmt.Errorf("%s has no component %.80q; it has %s", s.Name, name, strings.Join(names, ", "))
		}
		if c := &s.Components[i]; c.Kind.IsGate() {
			return Size{}, fmt.Errorf("the %s %s has a task beside each of %s; change the parallelism of that", c.Kind, name, c.Inputs[0].From)
		}
		size.Parallelism[i] = r.Parallelism[name]
	}
	for _, e := range s.Edges() {
		if e.Grouping == spec.Forward {
			size.Parallelism[e.To] = size.Parallelism[e.From]
		}
	}
	resized := size.Of(*s)
	return size, resized.Validate()
}

// Fingerprint identifies a graph, whatever its name and size.
func Fingerprint(s *spec.Spec) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(describe(s), "\n"))))
}

// Difference lists what the built graph lacks of the submitted one, and what it has besides.
func Difference(submitted, built *spec.Spec) string {
	const most = 20
	var b strings.Builder
	list := func(label string, these, others []string) {
		known := map[string]bool{}
		for _, fact := range others {
			known[fact] = true
		}
		only := slices.DeleteFunc(slices.Clone(these), func(fact string) bool { return known[fact] })
		for _, fact := range only[:min(len(only), most)] {
			fmt.Fprintf(&b, "\n  %s: %s", label, Clip(fact, 160))
		}
		if len(only) > most {
			fmt.Fprintf(&b, "\n  %s: %d more", label, len(only)-most)
		}
	}
	want, got := describe(submitted), describe(built)
	list("missing", want, got)
	list("extra", got, want)
	if b.Len() == 0 {
		return "\n  it has the same parts in another order"
	}
	return b.String()
}

// describe returns a line for each part of a graph. A setting that is zero is left out, so adding a new
// setting changes no fingerprint.
func describe(s *spec.Spec) []string {
	lines := []string{fmt.Sprintf("%v budgets", s.Budgets), fmt.Sprintf("%v timing", s.Timing), fmt.Sprintf("epochs of %v", s.Epoch)}
	if s.Recovery == spec.Rewind {
		lines = append(lines, "recovery by rewind")
	}
	for i := range s.Components {
		c := &s.Components[i]
		add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
		add("%s %q", c.Kind, c.Name)
		for _, in := range slices.Concat(c.Inputs, c.Returns) {
			add("%q reads %q by %s", c.Name, strings.TrimSuffix(in.From+"."+in.Output, "."), in.Grouping)
		}
		for _, out := range c.Outputs {
			add("%q emits %q", strings.TrimSuffix(c.Name+"."+out.Name, "."), out.Type)
		}
		settings, _ := Encode(struct { // only a guarantee that is not a number fails, and no valid spec has one
			Within spec.Branch `json:"within,omitzero"`
			spec.Source
			spec.Calls
		}{c.Within, c.Source, c.Calls})
		add("%q is set to %s", c.Name, settings)
		if c.AtLeast > 0 {
			add("%q needs %d answers", c.Name, c.AtLeast)
		}
		for _, m := range c.Mappings { // whose values may change while it runs
			add("%q has the mapping %q, by %s", c.Name, m.Name, m.Kind)
		}
	}
	for _, a := range s.Applications {
		lines = append(lines, fmt.Sprintf("the application %q, of weight %v", a.Name, a.Weight))
	}
	if s.Policy != "" || s.Ageing != 0 {
		lines = append(lines, fmt.Sprintf("the policy %q and ageing after %v", s.Policy, s.Ageing))
	}
	return lines
}
