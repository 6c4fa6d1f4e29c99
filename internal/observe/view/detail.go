package view

import (
	"cmp"
	"time"

	"github.com/gale-stream/gale/forking"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// Detail is the JSON of a topology with all that the dashboard shows of it. Keys may be added, but never removed.
type Detail struct {
	Topology
	At time.Time `json:"at"`
	// Deadline and Guarantee are the strictest of any spout's, or 0.
	Deadline  time.Duration   `json:"deadline_ns"`
	Guarantee float64         `json:"guarantee"`
	Tally     perfguard.Tally `json:"tally"`
	Latency   Latency         `json:"latency"`
	Warnings  []string        `json:"warnings,omitempty"`
	// Checkpointed is when the latest checkpoint was committed.
	Checkpointed time.Time `json:"checkpointed,omitzero"`
	// Nodes and Edges are the fork graph.
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
}

// Latency describes the latency of all roots so far.
type Latency struct {
	P50     time.Duration   `json:"p50_ns"`
	P99     time.Duration   `json:"p99_ns"`
	Buckets stats.Histogram `json:"buckets"`
}

// Node is a component, or with the kind "merge", where the branches of a race or join end.
type Node struct {
	Name  string       `json:"name"`
	Kind  spec.Kind    `json:"kind"`
	Fork  forking.Fork `json:"fork"`
	Tasks int          `json:"tasks"`
	// Length is the time of a call: lately, if the deadline bolt measures it, and else on average.
	Length    time.Duration      `json:"length_ns"`
	Budget    time.Duration      `json:"budget_ns"`
	Queue     uint64             `json:"queue"`
	Calls     uint64             `json:"calls"`
	Emitted   uint64             `json:"emitted"`
	Overruns  uint64             `json:"overruns"`
	Misses    outcome.Ledger     `json:"misses"`
	Lag       uint64             `json:"lag,omitempty"`
	Keys      uint64             `json:"keys,omitempty"`
	Watermark time.Time          `json:"watermark,omitzero"`
	Counters  map[string]uint64  `json:"counters,omitempty"`
	Gauges    map[string]float64 `json:"gauges,omitempty"`
}

// Edge joins two nodes, given by their indexes.
type Edge struct {
	From     int           `json:"from"`
	To       int           `json:"to"`
	Output   string        `json:"output,omitempty"`
	Grouping spec.Grouping `json:"grouping"`
	// Detached tuples inherit no deadline.
	Detached bool `json:"detached,omitempty"`
	// Longest marks the longest path by the nodes' lengths, which takes a race's quickest branch.
	Longest bool `json:"longest,omitempty"`
}

// DetailOf returns the detail of a status that has its spec.
func DetailOf(s *control.Status, now time.Time) Detail {
	latency := s.Stats.Latency
	d := Detail{
		Topology: Of(s), At: now, Tally: s.Stats.Tally, Warnings: s.Stats.Warnings, Checkpointed: s.Checkpoint.At,
		Latency: Latency{P50: latency.Quantile(0.5), P99: latency.Quantile(0.99), Buckets: append(stats.Histogram{}, latency...)},
		Edges:   []Edge{},
	}
	figures := stats.Snapshot{Components: make([]stats.Component, len(s.Spec.Components))}
	copy(figures.Components, s.Stats.Components)
	graph := s.Spec.Forks()
	for i := range graph.Nodes {
		n := &graph.Nodes[i]
		node := Node{Kind: "merge"}
		if i < len(s.Spec.Components) {
			node = nodeOf(&s.Spec.Components[i], &figures.Components[i])
			d.tighten(s.Spec.Components[i].Source)
		}
		if node.Name, node.Fork = n.Name, n.Fork; !n.Passive {
			n.Length = cmp.Or(max(node.Length, 0), n.Length)
		}
		d.Nodes = append(d.Nodes, node)
	}
	longest := longestPath(s.Spec, graph)
	for i, e := range s.Spec.Edges() {
		edge := graph.Edges[i]
		d.Edges = append(d.Edges, Edge{
			From: edge.From, To: edge.To, Output: e.Output, Grouping: e.Grouping, Detached: edge.Detached,
			Longest: !edge.Detached && longest[[2]int{edge.From, edge.To}],
		})
	}
	return d
}

func (d *Detail) tighten(source spec.Source) {
	d.Guarantee = max(d.Guarantee, source.Guarantee)
	if source.Deadline > 0 && (d.Deadline == 0 || source.Deadline < d.Deadline) {
		d.Deadline = source.Deadline
	}
}

func nodeOf(c *spec.Component, f *stats.Component) Node {
	n := Node{
		Kind: c.Kind, Tasks: c.Parallelism, Budget: f.Budget, Queue: f.Queue, Calls: f.Calls, Emitted: f.Emitted, Overruns: f.Overruns,
		Misses: f.Misses, Lag: f.Lag, Keys: f.Keys, Watermark: f.Watermark, Counters: f.Counters, Gauges: f.Gauges,
	}
	if f.Calls > 0 {
		n.Length = cmp.Or(f.Length, f.Busy/time.Duration(f.Calls))
	}
	return n
}

// longestPath returns the steps of the critical path of the spout with the longest delay.
func longestPath(s *spec.Spec, graph forking.Graph) map[[2]int]bool {
	delays, err := graph.Delays()
	if err != nil {
		return nil
	}
	start := 0 // the first component is a spout
	for i := range s.Components {
		if s.Components[i].Kind == spec.Spout && delays.Of(i) > delays.Of(start) {
			start = i
		}
	}
	steps, path := map[[2]int]bool{}, delays.Path(start)
	for i := range path[1:] {
		steps[[2]int{path[i], path[i+1]}] = true
	}
	return steps
}
