package topology_test

import (
	"fmt"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// Only a bolt whose input is spread over its tasks can be given more.
func ExampleAutoscale() {
	_, err := topology.Build("sums", func(b *topology.Builder) {
		numbers := topology.AddSpout(b, "numbers", spout.Values(1, 2, 3))
		squares := topology.AddBolt(b, "square", numbers.Shuffle(), bolt.Map(func(n int) (int, error) { return n * n, nil }))
		topology.AddSink(b, "print", squares.Global(), bolt.Each(func(int) error { return nil }))
	}, topology.Autoscale(2, 32), topology.AutoscaleTasks("square", 1, 64), topology.AutoscaleTasks("print", 1, 4))
	fmt.Println(err)
	// Output:
	// the topology is invalid:
	//   - "print": its tasks cannot be scaled, since its grouping does not spread its tuples over more tasks; remove its bounds
}
