package deadline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Warning says that a spout's deadline cannot be met, because one path through the topology is too long.
// It can be used as an error.
type Warning struct {
	Spout string
	// Deadline is the time that a root has, and Delay is the time that it needs.
	Deadline, Delay time.Duration
	// Path names the nodes of the critical path, starting with the spout.
	Path []string
	// Some is set if other roots of the spout have time enough.
	Some bool
}

// Excess returns by how much the path is too long.
func (w Warning) Excess() time.Duration { return w.Delay - w.Deadline }

// String says which path is too long, by how much, and what to do about it.
func (w Warning) String() string {
	which := "the"
	if w.Some {
		which = "some"
	}
	return fmt.Sprintf("%s roots of %q have %v but need %v, on the path %s; "+
		"that is %v too long, so lengthen the deadline, or make these bolts faster or more parallel",
		which, w.Spout, w.Deadline.Truncate(min(thirdDigit(w.Deadline), time.Millisecond)), roundUp(w.Delay), strings.Join(w.Path, " -> "), roundUp(w.Excess()))
}

// Error returns the same text as [Warning.String].
func (w Warning) Error() string { return w.String() }

// roundUp keeps three digits. It rounds up so that a delay never looks as if it fits.
func roundUp(d time.Duration) time.Duration {
	unit := thirdDigit(d)
	return max(d, (d + unit - 1).Truncate(unit))
}

func thirdDigit(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return unit
}

// Warnings lists the sources whose deadline cannot be met, as far as is known now. Only hints and repeated
// measurements count, so a bolt that has neither is taken to need no time. A bolt that has been seen to watch
// its budget need only reach the source's guarantee.
//
// Once [TTupleRequest.Limits] has told of a source's roots, their deadlines count in place of the source's own. It
// is listed if at least a tenth of the latest are too short.
func (b *Bolt) Warnings() []Warning {
	g := b.graph.Clone()
	for e := range g.Edges {
		g.Edges[e].Transit = cmp.Or(b.transits[e].trusted(), g.Edges[e].Transit)
	}
	var warnings []Warning
	for i, s := range b.sources {
		had := b.limits[i]
		if len(had) == 0 {
			had = limits{s.Deadline}
		}
		if slices.Max(had) == 0 {
			continue
		}
		for n := range g.Nodes {
			p := &b.pairs[n]
			g.Nodes[n].Length = cmp.Or(p.lengths.trusted(), b.graph.Nodes[n].Length)
			if p.elastic {
				g.Nodes[n].Length = duration(s.Guarantee * float64(g.Nodes[n].Length))
			}
		}
		delays := solve(g)
		if within, some := had.tooShort(delays.Of(s.Node)); within > 0 {
			w := Warning{Spout: g.Nodes[s.Node].Name, Deadline: within, Delay: delays.Of(s.Node), Some: some}
			for _, n := range delays.Path(s.Node) {
				w.Path = append(w.Path, g.Nodes[n].Name)
			}
			warnings = append(warnings, w)
		}
	}
	return warnings
}
