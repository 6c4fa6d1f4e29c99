package forking_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/forking"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func drawGraph(t *rapid.T) forking.Graph {
	n := rapid.IntRange(1, 9).Draw(t, "nodes")
	g := forking.Graph{Nodes: make([]forking.Node, n)}
	ids := make([]int, n)
	for i := range ids {
		ids[i] = i
	}
	ids = rapid.Permutation(ids).Draw(t, "order")
	for i, id := range ids {
		node := &g.Nodes[id]
		node.Fork = rapid.SampledFrom([]forking.Fork{forking.Serial, forking.Concurrent, forking.Conditional, forking.Quorum}).Draw(t, "fork")
		node.Needs = rapid.IntRange(1, 3).Draw(t, "needs")
		if node.Passive = rapid.Bool().Draw(t, "passive"); !node.Passive {
			node.Length = time.Duration(rapid.IntRange(0, 20).Draw(t, "length"))
		}
		if i == n-1 {
			break
		}
		most := 3
		if node.Fork == forking.Serial {
			most = 1
		}
		for _, to := range rapid.SliceOfN(rapid.SampledFrom(ids[i+1:]), 0, most).Draw(t, "next") {
			g.Edges = append(g.Edges, forking.Edge{
				From: id, To: to,
				Transit:  time.Duration(rapid.IntRange(0, 5).Draw(t, "transit")),
				Detached: rapid.IntRange(0, 5).Draw(t, "detached") == 5,
			})
		}
	}
	return g
}

// naive applies the paper's Eqs. 2, 3 and 5 as they are written.
func naive(g forking.Graph, node int) (delay time.Duration, bolts int) {
	var branches []time.Duration
	for _, e := range g.Edges {
		if e.From == node && !e.Detached {
			d, b := naive(g, e.To)
			branches, bolts = append(branches, e.Transit+d), max(bolts, b)
		}
	}
	n := g.Nodes[node]
	if !n.Passive {
		bolts++
	}
	switch {
	case len(branches) == 0:
		return n.Length, bolts
	case n.Fork == forking.Conditional:
		return n.Length + slices.Min(branches), bolts
	case n.Fork == forking.Quorum:
		slices.Sort(branches)
		return n.Length + branches[min(n.Needs, len(branches))-1], bolts
	}
	return n.Length + slices.Max(branches), bolts
}

func TestDelaysMatchNaiveRecursion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGraph(t)
		d, err := g.Delays()
		require.NoError(t, err)
		require.Len(t, d.Order(), len(g.Nodes))
		for n, node := range g.Nodes {
			delay, bolts := naive(g, n)
			require.Equal(t, delay, d.Of(n))
			require.Equal(t, bolts, d.Bolts(n))

			explained := len(d.Edges(n)) == 0 && d.Next(n) == -1
			for _, i := range d.Edges(n) {
				e := g.Edges[i]
				require.Less(t, slices.Index(d.Order(), n), slices.Index(d.Order(), e.To))
				explained = explained || (e.To == d.Next(n) && delay == node.Length+e.Transit+d.Of(e.To))
			}
			require.True(t, explained, "the path of node %d does not add up to its delay", n)
		}
	})
}

// ladder returns a chain of diamonds, which has 2^rungs paths.
func ladder(rungs int) forking.Graph {
	g := forking.Graph{Nodes: []forking.Node{{Passive: true, Fork: forking.Concurrent}}}
	for i := range rungs {
		top := 3 * i
		g.Nodes = append(g.Nodes, forking.Node{Length: 1}, forking.Node{Length: 2}, g.Nodes[0])
		g.Edges = append(g.Edges,
			forking.Edge{From: top, To: top + 1}, forking.Edge{From: top + 1, To: top + 3},
			forking.Edge{From: top, To: top + 2}, forking.Edge{From: top + 2, To: top + 3})
	}
	return g
}

func TestPathsAreNotEnumerated(t *testing.T) {
	d, err := ladder(10_000).Delays()
	require.NoError(t, err)
	assert.Equal(t, time.Duration(20_000), d.Of(0))
	assert.Equal(t, 10_000, d.Bolts(0))
}

func TestDelaysDoNotOverflow(t *testing.T) {
	d, err := forking.Graph{
		Nodes: []forking.Node{{Length: math.MaxInt64}, {Length: math.MaxInt64}},
		Edges: []forking.Edge{{From: 0, To: 1, Transit: time.Hour}},
	}.Delays()
	require.NoError(t, err)
	assert.Equal(t, time.Duration(math.MaxInt64), d.Of(0))
}

func TestBadGraphs(t *testing.T) {
	edge := func(from, to int) func(*forking.Graph) {
		return func(g *forking.Graph) { g.Edges = append(g.Edges, forking.Edge{From: from, To: to}) }
	}
	for want, spoil := range map[string]func(*forking.Graph){
		`edge 17 leads from node 1 to node 14, but there are 14 nodes`: edge(1, 14),
		`edge 17 leads from node -1 to node 1`:                         edge(-1, 1),
		`the cycle "1" -> "1";`:                                        edge(1, 1),
		`the cycle "1" -> "3" -> "1";`:                                 edge(1, 3),
		`the cycle "10" -> "12" -> "10";`:                              edge(10, 12),
		`node 13 ("13") is serial but 2 edges leave it`:                edge(13, 1),
		`edge 2 has the negative transit time -1ms`:                    func(g *forking.Graph) { g.Edges[2].Transit = -ms },
		`node 3 ("3") has the negative length -1ms`:                    func(g *forking.Graph) { g.Nodes[3].Length = -ms },
		`node 3 ("3") is passive but has the length`:                   func(g *forking.Graph) { g.Nodes[3].Passive = true },
		`node 3 ("3") has the unknown fork "random"`:                   func(g *forking.Graph) { g.Nodes[3].Fork = "random" },
	} {
		g := figure4()
		spoil(&g)
		_, err := g.Delays()
		assert.ErrorContains(t, err, want)
	}
}

func BenchmarkDelays(b *testing.B) {
	g := ladder(341)
	for b.Loop() {
		if _, err := g.Delays(); err != nil {
			b.Fatal(err)
		}
	}
}
