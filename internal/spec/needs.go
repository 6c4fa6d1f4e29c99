package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/base/bytesize"
)

// MaxTags is the most tags that a component may require, or a supervisor may have.
const MaxTags = 64

// maxReason is the most bytes of why a component is not movable.
const maxReason = 2 << 10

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
	// Reason completes a sentence about a component that is not movable, and Remedy says what would make it so.
	Reason string `json:"reason,omitempty"`
	Remedy string `json:"remedy,omitempty"`
	// Replays is set for a spout that cannot resume, but keeps its place in a hand-over, by the checkpoint of that.
	Replays bool `json:"replays,omitempty"`
	// Unaware is set for a bolt that is movable only because it is not told that a hand-over's epoch is the last.
	Unaware bool `json:"unaware,omitempty"`
}

// Replays reports whether a spout needs a checkpoint to keep its place in a hand-over.
func (s *Spec) Replays() bool {
	return slices.ContainsFunc(s.Components, func(c Component) bool { return c.Needs.Replays })
}

// Pinned is a component that might lose or repeat data in a move. A move restarts every worker, and a restart in
// place would lose as much, so one such component keeps its whole topology where it is.
type Pinned struct {
	Component string `json:"component"`
	// Reason is a sentence that names the component.
	Reason string `json:"reason"`
	Remedy string `json:"remedy"`
}

func (p Pinned) String() string { return p.Reason + "; " + p.Remedy }

// IsPinned reports whether the component is one of [Spec.Pinned].
func (c *Component) IsPinned() bool {
	return !c.Needs.Movable && (!c.Source.Resumes || c.Needs.Reason != "") && !c.Kind.IsGate()
}

// Pinned returns the components that keep the topology from being moved.
func (s *Spec) Pinned() (all []Pinned) {
	for i := range s.Components {
		c, unexplained := &s.Components[i], "may hold memory"
		if !c.IsPinned() {
			continue
		}
		if c.Kind == Spout {
			unexplained = "cannot resume"
		}
		all = append(all, Pinned{
			Component: c.Name, Reason: fmt.Sprintf("the %s %s %s", c.Kind, c.Name, cmp.Or(c.Needs.Reason, unexplained)),
			Remedy: cmp.Or(c.Needs.Remedy, "declare it topology.Movable if a move would lose and repeat nothing"),
		})
	}
	return all
}

// WhyPinned says why moving the topology might lose or repeat data. It returns "" if a move is safe.
func (s *Spec) WhyPinned() string {
	const maxNamed = 3
	all := s.Pinned()
	var sentences []string
	for _, p := range all[:min(len(all), maxNamed)] {
		sentences = append(sentences, p.String())
	}
	if len(all) > maxNamed {
		sentences = append(sentences, fmt.Sprintf("%d more are pinned", len(all)-maxNamed))
	}
	return strings.Join(sentences, ". Also, ")
}

func (v *validator) needs(c *Component) {
	n := &c.Needs
	v.within("the number of tags", len(n.Tags), 0, MaxTags)
	v.within("the number of pins", len(n.Pins), 0, MaxParallelism)
	v.within("the length of the reason for its pinning", len(n.Reason)+len(n.Remedy), 0, maxReason)
	v.require(InvalidValue, n.Memory >= 0 && n.Memory <= int64(bytesize.Max), fmt.Sprintf("the memory is %d bytes", n.Memory), fmt.Sprintf("choose from 0 to %v", bytesize.Max))
	v.require(InvalidOption, !c.Kind.IsGate() || len(n.Tags)+len(n.Pins) == 0 && n.Memory == 0, "a race, join or gather runs beside its input", "give the placement options to that input")
	for _, tag := range n.Tags[:min(len(n.Tags), MaxTags)] {
		v.require(InvalidName, ValidName(tag), fmt.Sprintf("the tag %.80q is not allowed", tag), NameRule)
	}
	for _, pin := range n.Pins[:min(len(n.Pins), MaxParallelism)] {
		v.require(InvalidName, ValidName(pin), fmt.Sprintf("it is pinned to %.80q, which no supervisor can be named", pin), NameRule)
	}
}
