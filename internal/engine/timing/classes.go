package timing

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/graph"
)

// Classes is what a worker knows of the hardware that its topology runs on.
type Classes struct {
	// Own is the worker's class.
	Own string
	// MeasureAll has calls measured though there is no deadline to split, so that shuffles can weigh them.
	MeasureAll bool

	byWorker []string
	// reported is Own if the workers' classes differ, and otherwise empty.
	reported string
}

// NewClasses takes the class of each worker, or nil.
func NewClasses(g *graph.Graph, byWorker []string) Classes {
	c := Classes{byWorker: make([]string, g.Spec.Workers)}
	copy(c.byWorker, byWorker)
	c.Own = c.byWorker[g.Self]
	if slices.ContainsFunc(c.byWorker, func(class string) bool { return class != c.Own }) {
		c.reported = c.Own
		c.MeasureAll = !slices.ContainsFunc(g.Components, func(c *graph.Component) bool { return c.Source.Deadline > 0 })
	}
	return c
}

// lengths returns, by component, the length of a call in each worker, or nil where all count as alike.
// A class that has not been measured is taken to be the quickest by far, so that it soon is measured.
func (c *Classes) lengths(components int, measured []deadline.ClassLengths) [][]time.Duration {
	lengths := make([][]time.Duration, components)
	for _, m := range measured {
		if m.Node < 0 || m.Node >= components || len(m.Lengths) == 0 || lengths[m.Node] != nil {
			continue
		}
		quickest := slices.Min(slices.Collect(maps.Values(m.Lengths)))
		for _, class := range c.byWorker {
			lengths[m.Node] = append(lengths[m.Node], cmp.Or(m.Lengths[class], quickest/4, 1))
		}
	}
	return lengths
}
