package graph

import (
	"cmp"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// Component is a spec.Component with its place in the graph looked up.
type Component struct {
	*spec.Component
	ID uint16
	// First is the id of its first task. The ids of the others follow.
	First   wire.TaskID
	Outputs []*Edge
	// Local counts its tasks in this worker.
	Local int
	// Lanes counts the lanes into each of its tasks, leaving out those that return to a gate.
	Lanes int
	// MarkerTargets holds one of its tasks in each worker that has any.
	MarkerTargets []wire.TaskID
	// App is the index of its application in a pool, or -1.
	App int

	// Spouts holds the spouts upstream. A spout is upstream of itself. A shadowed sink also has the spouts of the
	// tables that its results rest on.
	Spouts []*Component
	// Guarantee is the strictest of their guarantees, and Target the tightest of their deadlines, or 0.
	Guarantee float64
	Target    time.Duration
	// Origins is Spouts as a set. Recalled is the set of the spouts that feed a bolt upstream which [Component.Recalls].
	Origins, Recalled wire.Spouts
	// Live is set if all its spouts are live, and Aside if all that it is given has come through a detached bolt.
	Live, Aside bool
	// Undated is set if its tuples get their event time only from it, or from a bolt downstream.
	Undated bool
	// LeastRank is the rank of its tasks' turns, whatever their tuples. See [Graph.Rank].
	LeastRank uint32
	// Volatile is set if it, or a bolt upstream, keeps work for later outside keyed state. A sink's own work does not count.
	Volatile bool
	// Unguarded holds the shadowed sinks downstream whose results would be withheld with nobody to handle
	// that. If there are any, a miss here halts the topology.
	Unguarded []*Component

	// Downstream holds all that a spout's roots reach, and Shadows the shadowed sinks among those.
	Downstream, Shadows []*Component

	// Tables holds the tables that it reads or, for a gate, that bolts in its branches read.
	Tables []*Component
	// Awaits holds the tables that are loaded before a spout reads. Loads is set for the spouts of such a table.
	Awaits []*Component
	Loads  bool

	// Members holds the components directly inside a gate's branches, and BranchWorkers their workers.
	Members       []*Component
	BranchWorkers []int
	// Merge is the node of the fork graph where a gate's branches merge.
	Merge int
	// Gather is the innermost gather that holds the component, or nil.
	Gather *Component

	// getsAggregates is set if a bolt upstream emits aggregates. stacked is set if this bolt, or one
	// upstream, gets aggregates. A sink's own input does not count for that.
	getsAggregates, stacked bool
}

// Task returns the id of one of its tasks.
func (c *Component) Task(index int) wire.TaskID { return c.First + wire.TaskID(index) }

func (c *Component) has(id wire.TaskID) bool { return id >= c.First && int(id-c.First) < c.Parallelism }

// Shadowed reports whether the component is a sink with a shadow store.
func (c *Component) Shadowed() bool { return c.Calls.Shadow > 0 }

// InBranch reports whether the component is inside a branch of a gate.
func (c *Component) InBranch() bool { return c.Within != spec.Branch{} }

// Recalls reports whether what its Execute emits is computed from keyed state, and so lacks what that state lacks.
func (c *Component) Recalls() bool { return c.Calls.Stateful && !c.Calls.PassesLevel }

// Aggregated reports whether it may be given results that rest on more than one root.
func (c *Component) Aggregated() bool { return c.getsAggregates || c.Recalled != 0 }

// KeepsWork reports whether the work of finished roots may be lost with one of its tasks.
func (c *Component) KeepsWork() bool {
	return c.Calls.Stateful || c.Calls.Gathers || c.Shadowed() || c.Aside
}

// Saved reports whether checkpoints have pieces of it. A request log that keeps nothing, and whose input cannot be
// read again, has none, so that no commit waits for it.
func (c *Component) Saved() bool {
	if c.Aside && !c.Kind.IsGate() && !c.Calls.Stateful && !c.Shadowed() {
		return slices.ContainsFunc(c.Spouts, func(s *Component) bool { return s.Source.Resumes })
	}
	return !c.Kind.IsGate()
}

// LostFrom returns the first epoch that may have lost work with one of its tasks, if the task is
// restored to the end of the given epoch.
func (c *Component) LostFrom(restored uint64) uint64 {
	if c.Volatile || c.stacked {
		return 1
	}
	return restored + 1
}

// descendFrom records that the roots of a spout reach the component.
func (c *Component) descendFrom(spout *Component) {
	c.Spouts, c.Origins = append(c.Spouts, spout), c.Origins|spout.Origins
	c.Guarantee = max(c.Guarantee, spout.Source.Guarantee)
	if within := spout.Source.LessMargin(spout.Source.Deadline); within > 0 {
		c.Target = min(cmp.Or(c.Target, within), within)
	}
	spout.Downstream = append(spout.Downstream, c)
	if c.Shadowed() {
		spout.Shadows = append(spout.Shadows, c)
	}
}

// read records what follows from reading another component's output.
func (c *Component) read(from *Component) {
	c.getsAggregates = c.getsAggregates || from.getsAggregates || from.Calls.Gathers
	c.Recalled |= from.Recalled
	if from.Recalls() {
		c.Recalled |= from.Origins
	}
	emits := c.Kind != spec.Sink
	c.Volatile = c.Volatile || from.Volatile || emits && c.Calls.Gathers && !c.Calls.Stateful
	c.stacked = c.stacked || from.stacked || emits && c.getsAggregates
}
