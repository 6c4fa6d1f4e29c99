// Wordcount prints how often each word occurs in some files.
//
//	go run ./examples/wordcount README.md
package main

import (
	"fmt"
	"strings"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout/filespout"
	"github.com/gale-stream/gale/topology"
)

func main() {
	gale.Main(gale.App{Name: "wordcount", Usage: "FILE...", Summary: "Counts the words of files.", Build: build})
}

func build(b *topology.Builder, files []string) error {
	if len(files) == 0 {
		return gale.Usagef("name at least one file")
	}
	lines := topology.AddSpout(b, "lines", filespout.New(filespout.Config[string]{Paths: files, Decode: filespout.Text}))
	words := topology.AddBolt(b, "split", lines.Shuffle(), bolt.FlatMap(func(line string) ([]string, error) {
		return strings.Fields(strings.ToLower(line)), nil
	}))
	byWord := topology.ByKey(words, func(word string) string { return word })
	totals := topology.AddStateful(b, "count", byWord, newCounter, topology.Parallelism(2))
	topology.AddSink(b, "print", totals.Global(), bolt.Each(func(t total) error {
		_, err := fmt.Printf("%7d %q\n", t.Count, t.Word)
		return err
	}), topology.Shadowed())
	return nil
}

type total struct {
	Word  string
	Count int
}

// counter keeps its counts in keyed state, so they outlast its worker.
type counter struct{ counts *bolt.State[string, int] }

var _ interface {
	bolt.Bolt[string, total]
	bolt.EpochEnder[total]
} = counter{}

func newCounter(counts *bolt.State[string, int]) counter { return counter{counts} }

func (k counter) Execute(_ *bolt.Call[total], word string) error {
	k.counts.Set(word, k.counts.Get(word)+1)
	return nil
}

func (k counter) EndEpoch(c *bolt.Call[total], e bolt.Epoch) error {
	if e.Last {
		c.Cumulative()
		for word, count := range k.counts.All() {
			c.Emit(total{word, count})
		}
	}
	return nil
}
