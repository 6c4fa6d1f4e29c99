package spec

import (
	"fmt"

	"github.com/gale-stream/gale/internal/base/bytesize"
)

// MaxTags is the most tags that a component may require, or a supervisor may have.
const MaxTags = 64

// Needs is what a component asks of its placement. It is not part of the graph.
type Needs struct {
	// A supervisor must have all the Tags. Memory is the number of bytes that each task takes.
	Tags   []string `json:"tags,omitempty"`
	Memory int64    `json:"memory,omitempty"`
	// Pins names the supervisors to which the tasks are assigned in turn.
	Pins []string `json:"pins,omitempty"`
	// Movable is set if a new instance can replace the old instance after a drain, with nothing lost or
	// repeated.
	Movable bool `json:"movable,omitempty"`
}

// WhyPinned says why moving the topology might lose or repeat data. It returns "" if a move is safe.
func (s *Spec) WhyPinned() string {
	for i := range s.Components {
		switch c := &s.Components[i]; {
		case c.Needs.Movable || c.Source.Resumes || c.Kind.IsGate():
		case c.Kind == Spout:
			return fmt.Sprintf("the spout %s cannot resume, and might start its input again; give it a Resume method, or declare it topology.Movable", c.Name)
		default:
			return fmt.Sprintf("the %s %s may hold memory in a field or a closure, or take a move for the end of its input; "+
				"if a drain loses and repeats nothing, declare it topology.Movable", c.Kind, c.Name)
		}
	}
	return ""
}

func (v *validator) needs(c *Component) {
	n := &c.Needs
	v.within("the number of tags", len(n.Tags), 0, MaxTags)
	v.within("the number of pins", len(n.Pins), 0, MaxParallelism)
	v.require(InvalidValue, n.Memory >= 0 && n.Memory <= int64(bytesize.Max), fmt.Sprintf("the memory is %d bytes", n.Memory), fmt.Sprintf("choose from 0 to %v", bytesize.Max))
	v.require(InvalidOption, !c.Kind.IsGate() || len(n.Tags)+len(n.Pins) == 0 && n.Memory == 0, "a race, join or gather runs beside its input", "give the placement options to that input")
	for _, tag := range n.Tags[:min(len(n.Tags), MaxTags)] {
		v.require(InvalidName, ValidName(tag), fmt.Sprintf("the tag %.80q is not allowed", tag), NameRule)
	}
	for _, pin := range n.Pins[:min(len(n.Pins), MaxParallelism)] {
		v.require(InvalidName, ValidName(pin), fmt.Sprintf("it is pinned to %.80q, which no supervisor can be named", pin), NameRule)
	}
}
