package apps

import (
	"fmt"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

// addTrespasser adds a bolt whose tuples all have one key. For every tenth, it writes under keys that begin with
// that one until it meets another task's, so that Gale makes an error of a key.
func addTrespasser(b *topology.Builder, numbers topology.Stream[int], key string) {
	topology.AddStateful(b, "trespasser", topology.ByKey(numbers, func(int) string { return key }),
		func(s *bolt.State[string, int]) trespasser { return trespasser{s, key} }, topology.Parallelism(2))
}

type trespasser struct {
	state *bolt.State[string, int]
	key   string
}

func (t trespasser) Execute(_ *bolt.Call[int], n int) error {
	for i := 0; n%10 == 0 && i < 64; i++ {
		t.state.Set(fmt.Sprint(t.key, i), n)
	}
	return nil
}
