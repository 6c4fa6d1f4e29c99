package deadline_test

import (
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/forking"
)

const (
	ms = time.Millisecond
	// period is how often a worker asks.
	period = 100 * ms
)

// chain describes a spout, which is node 0, and a row of bolts with the given hints. Edge i leaves
// node i.
func chain(limit time.Duration, hints ...time.Duration) deadline.Config {
	c := deadline.Config{
		Rule:    deadline.Forking,
		Graph:   forking.Graph{Nodes: []forking.Node{{Name: "spout", Passive: true}}},
		Sources: []deadline.Source{{Node: 0, Deadline: limit, Guarantee: 0.95}},
	}
	for i, hint := range hints {
		c.Graph.Nodes = append(c.Graph.Nodes, forking.Node{Name: "b" + strconv.Itoa(i+1), Length: hint})
		c.Graph.Edges = append(c.Graph.Edges, forking.Edge{From: i, To: i + 1})
	}
	return c
}

// rig is a deadline bolt with one worker, which holds the leases that it was last sent.
type rig struct {
	*deadline.Bolt
	now     deadline.Instant
	version uint64
	leases  []deadline.Lease
	next    deadline.TTupleRequest
}

func newRig(t require.TestingT, c deadline.Config) *rig {
	b, err := deadline.NewBolt(c)
	require.NoError(t, err)
	r := &rig{Bolt: b}
	r.ask()
	return r
}

// saw adds samples to the next request.
func (r *rig) saw(node int, samples ...deadline.Sample) {
	r.next.Measurements = append(r.next.Measurements, deadline.Measurement{Node: node, Samples: samples})
}

// took adds n whole calls of a bolt that does not look at its budget to the next request.
func (r *rig) took(node, n int, elapsed time.Duration) {
	r.saw(node, slices.Repeat([]deadline.Sample{{Elapsed: elapsed, Level: 1}}, n)...)
}

// crossed adds n transits to the next request.
func (r *rig) crossed(edge, n int, d time.Duration) {
	r.next.Transits = append(r.next.Transits, slices.Repeat([]deadline.Transit{{Edge: edge, Time: d}}, n)...)
}

// ask sends the next request a period later, and reports whether leases came back.
func (r *rig) ask() bool {
	r.now, r.next.Version = r.now.Add(period), r.version
	answer := r.Answer(r.now, r.next)
	r.next = deadline.TTupleRequest{}
	if answer.Leases != nil {
		r.version, r.leases = answer.Version, answer.Leases
	}
	return answer.Leases != nil
}

// run calls work and then asks, in each period of d.
func (r *rig) run(d time.Duration, work func()) {
	for range d / period {
		work()
		r.ask()
	}
}

// elastic is the call of a bolt that needs the given length, and stops when its budget ends.
func elastic(length, budget time.Duration) deadline.Sample {
	elapsed := min(length, budget)
	return deadline.Sample{Elapsed: elapsed, Level: float64(elapsed) / float64(length), Elastic: true, Budget: budget}
}
