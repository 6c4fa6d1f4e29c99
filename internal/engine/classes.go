package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
)

// classes is what a worker knows of the hardware that the topology runs on.
type classes struct {
	of  []string // by worker
	own string
	// timed is own if the workers' classes differ, and otherwise empty.
	timed string
	// sampleAll has calls measured though there is no deadline to budget, so that shuffles can weigh them.
	sampleAll bool
	// even makes each shuffle a round-robin.
	even bool
}

func newClasses(cfg *Config) classes {
	s := &cfg.Program.spec
	c := classes{of: make([]string, s.Workers), even: cfg.Trial}
	copy(c.of, cfg.Classes)
	c.own = c.of[cfg.Self]
	if slices.ContainsFunc(c.of, func(class string) bool { return class != c.own }) {
		c.timed = c.own
		c.sampleAll = !slices.ContainsFunc(s.Components, func(c spec.Component) bool { return c.Source.Deadline > 0 })
	}
	return c
}

func (c *classes) grouping(g spec.Grouping) grouping {
	if c.even && g == spec.Shuffle {
		return toEachInTurn
	}
	return groupings[g]
}

// lengths returns, by component, the length of a call in each worker, or nil where all count as alike.
// A class that has not been measured is taken to be the quickest by far, so that it soon is.
func (c *classes) lengths(components int, measured []deadline.ClassLengths) [][]time.Duration {
	lengths := make([][]time.Duration, components)
	for _, m := range measured {
		if m.Node < 0 || m.Node >= components || len(m.Lengths) == 0 || lengths[m.Node] != nil {
			continue
		}
		quickest := slices.Min(slices.Collect(maps.Values(m.Lengths)))
		for _, class := range c.of {
			lengths[m.Node] = append(lengths[m.Node], cmp.Or(m.Lengths[class], quickest/4, 1))
		}
	}
	return lengths
}
