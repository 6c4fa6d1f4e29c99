// Words counts its arguments. A test builds it as a module of its own.
package main

import (
	"fmt"
	"io"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

type counter struct {
	counts map[string]int
	answer topology.Outbox[map[string]int]
}

func (c *counter) Execute(_ *bolt.SinkCall, word string) error {
	c.counts[word]++
	return nil
}

func (c *counter) EndEpoch(call *bolt.SinkCall, e bolt.Epoch) error {
	if !e.Last {
		return nil
	}
	return c.answer.Send(call.Context(), c.counts)
}

func main() {
	all := map[string]int{}
	gale.Main(gale.App{
		Name: "words", Usage: "WORD...",
		Build: func(b *topology.Builder, args []string) error {
			answer := topology.AddOutbox(b, "answer", func(counts map[string]int) {
				for word, n := range counts {
					all[word] += n
				}
			})
			words := topology.AddSpout(b, "words", spout.Values(args...))
			topology.AddSink(b, "count", topology.ByKey(words, func(word string) string { return word }),
				func() *counter { return &counter{counts: map[string]int{}, answer: answer} }, topology.Parallelism(3))
			return nil
		},
		Print: func(w io.Writer, r *gale.Report, _ bool) error {
			_, err := fmt.Fprintln(w, all, r.Outcomes.Complete)
			return err
		},
	})
}
