package forking_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/forking"
)

const ms = time.Millisecond

// figure4 returns the paper's Figure 4, in which bolt i takes i ms. Node 0 is the spout.
func figure4() forking.Graph {
	g := forking.Graph{Nodes: []forking.Node{{Name: "spout", Passive: true}}}
	for i := 1; i <= 13; i++ {
		g.Nodes = append(g.Nodes, forking.Node{Name: strconv.Itoa(i), Length: time.Duration(i) * ms})
	}
	g.Nodes[12].Fork, g.Nodes[10].Fork, g.Nodes[11].Fork = forking.Concurrent, forking.Concurrent, forking.Conditional
	for _, e := range [][2]int{
		{0, 13}, {13, 12}, {12, 7}, {12, 10}, {12, 11}, {10, 5}, {10, 6}, {11, 8}, {11, 9},
		{5, 2}, {6, 2}, {7, 3}, {8, 4}, {9, 4}, {2, 1}, {3, 1}, {4, 1},
	} {
		g.Edges = append(g.Edges, forking.Edge{From: e[0], To: e[1]})
	}
	return g
}

func TestFigure4Delays(t *testing.T) {
	d, err := figure4().Delays()
	require.NoError(t, err)
	for node, want := range []time.Duration{49, 1, 3, 4, 5, 8, 9, 11, 13, 14, 19, 24, 36, 49} {
		assert.Equal(t, want*ms, d.Of(node), "node %d", node)
	}
	assert.Equal(t, []int{0, 13, 12, 11, 8, 4, 1}, d.Path(0))
	assert.Equal(t, 6, d.Bolts(0))
}

// The text under Algorithm 3 leaves out the lengths of the bolts that fork.
func TestFigure4AsInTheTextUnderAlgorithm3(t *testing.T) {
	g := figure4()
	g.Nodes[10].Length, g.Nodes[11].Length, g.Nodes[12].Length = 0, 0, 0
	d, err := g.Delays()
	require.NoError(t, err)
	assert.Equal(t, 26*ms, d.Of(13))
}

func TestFigure4WithTransit(t *testing.T) {
	g := figure4()
	g.Edges[7].Transit = 3 * ms // 11 to 8, so that 9 wins the race
	d, err := g.Delays()
	require.NoError(t, err)
	assert.Equal(t, 50*ms, d.Of(0))
	assert.Equal(t, []int{11, 9, 4, 1}, d.Path(11))
}
