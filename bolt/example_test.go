package bolt_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func ExampleState() {
	newCounter := func(counts *bolt.State[string, int]) bolt.Func[string, string] {
		return func(c *bolt.Call[string], word string) error {
			word = strings.ToLower(word)
			counts.Set(word, counts.Get(word)+1)
			c.Emit(fmt.Sprint(word, " ", counts.Get(word)))
			return nil
		}
	}
	t, err := topology.Build("words", func(b *topology.Builder) {
		words := topology.AddSpout(b, "words", spout.Values("Row", "row", "boat"))
		counts := topology.AddStateful(b, "count", topology.ByKey(words, strings.ToLower), newCounter)
		topology.AddSink(b, "print", counts.Global(), bolt.Each(func(line string) error {
			_, err := fmt.Println(line)
			return err
		}))
	})
	if err == nil {
		_, err = gale.Run(context.Background(), t)
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// row 1
	// row 2
	// boat 1
}
