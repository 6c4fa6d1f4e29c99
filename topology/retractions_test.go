package topology_test

import (
	"context"
	"fmt"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// revision takes back a word's earlier count.
type revision struct {
	Word     string
	Was, Now int
}

func ExampleRetracts() {
	count := func(counts *bolt.State[string, int]) bolt.Func[string, revision] {
		return func(c *bolt.Call[revision], word string) error {
			was := counts.Get(word)
			counts.Set(word, was+1)
			c.Emit(revision{word, was, was + 1})
			return nil
		}
	}
	// This bolt overwrites. One that added Now - Was to a sum could not be declared with KeepsLatest.
	remember := func(latest *bolt.State[string, int]) bolt.Func[revision, revision] {
		return func(c *bolt.Call[revision], r revision) error {
			latest.Set(r.Word, r.Now)
			c.Emit(r)
			return nil
		}
	}
	t, err := topology.Build("counts", func(b *topology.Builder) {
		words := topology.AddSpout(b, "words", spout.Values("go", "go"))
		revisions := topology.Retracts(topology.AddStateful(b, "count", words.Global(), count))
		latest := topology.KeepsLatest(topology.AddStateful(b, "remember", revisions.Global(), remember))
		topology.AddSink(b, "print", latest.Global(), bolt.Each(func(r revision) error {
			_, err := fmt.Println(r.Word, "was", r.Was, "and is", r.Now)
			return err
		}))
	}, topology.Recovery(topology.Continue))
	if err == nil {
		_, err = gale.Run(context.Background(), t)
	}
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// go was 0 and is 1
	// go was 1 and is 2
}
