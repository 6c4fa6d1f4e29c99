package forking_test

import (
	"fmt"
	"time"

	"github.com/gale-stream/gale/forking"
)

// A payment is parsed, sent to two models of which the first to answer wins, and judged.
func ExampleGraph_Delays() {
	g := forking.Graph{
		Nodes: []forking.Node{
			{Name: "parse", Length: time.Millisecond, Fork: forking.Conditional},
			{Name: "near model", Length: 20 * time.Millisecond},
			{Name: "far model", Length: 12 * time.Millisecond},
			{Name: "judge", Length: 2 * time.Millisecond},
		},
		Edges: []forking.Edge{
			{From: 0, To: 1},
			{From: 0, To: 2, Transit: 5 * time.Millisecond},
			{From: 1, To: 3},
			{From: 2, To: 3},
		},
	}
	delays, err := g.Delays()
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, n := range delays.Path(0) {
		fmt.Println(g.Nodes[n].Name, delays.Of(n))
	}
	// Output:
	// parse 20ms
	// far model 14ms
	// judge 2ms
}

func ExampleGraph_Delays_cycle() {
	_, err := forking.Graph{
		Nodes: []forking.Node{{Name: "fetch"}, {Name: "retry"}},
		Edges: []forking.Edge{{From: 0, To: 1}, {From: 1, To: 0}},
	}.Delays()
	fmt.Println(err)
	// Output: the graph has the cycle "fetch" -> "retry" -> "fetch"; remove one of its edges
}
