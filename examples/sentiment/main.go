// Sentiment classifies a bursty stream of texts, and puts those with chosen keywords first.
//
//	go run ./examples/sentiment [FILE]
//
// Its manual is in docs/priority.md.
package main

import (
	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/spout/priority"
	"github.com/gale-stream/gale/topology"
)

func main() {
	j := newJob()
	gale.Main(gale.App{
		Name:    "sentiment",
		Usage:   "[FILE]",
		Summary: "Learns from a table of texts and labels, and classifies its texts in bursts: urgent ones first, and in order of arrival.",
		Flags:   j.declare,
		Build:   j.build,
		Print:   j.print,
	})
}

// wire adds the same application twice, so that both meet the same bursts on the same cores. Only
// one is given the keywords.
//
//	texts ─ classify ─ count
func (j *job) wire(b *topology.Builder) {
	for _, order := range []order{byPriority, byArrival} {
		topology.AddApplication(b, string(order), func(b *topology.Builder) {
			timings := topology.AddOutbox(b, "timings", j.results[order].addTimings)
			counts := topology.AddOutbox(b, "counts", j.results[order].addCounts)

			texts := topology.AddSpout(b, "texts", j.newFeed(timings), topology.Live())
			if order == byPriority {
				topology.Prioritize(texts, j.mapping())
			}
			labels := topology.AddBolt(b, "classify", texts.Shuffle(), j.newClassifier, topology.Parallelism(2), topology.Movable())
			topology.AddSink(b, "count", labels.Global(), newCounter(counts), topology.Movable()) // its Close sends what it holds
		})
	}
}

func (j *job) mapping() priority.Mapping[string] {
	return priority.Words("keywords", func(text string) string { return text }, j.keywords)
}
