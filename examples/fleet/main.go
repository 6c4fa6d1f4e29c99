// Fleet runs nine applications on generated connected-car data, in one pool.
//
//	go run ./examples/fleet
//
// Its manual is in docs/pools.md.
package main

import (
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/window"
	"github.com/gale-stream/gale/topology"
)

func main() {
	j := new(job)
	gale.Main(gale.App{
		Name:    "fleet",
		Summary: "Parses, searches and windows synthetic car data in nine applications that share their slots.",
		Flags:   j.declare,
		Build:   j.build,
		Print:   printResults,
	})
}

// wire adds three applications of each kind: one for each target.
func (j *job) wire(b *topology.Builder) {
	b.Set(topology.Policy(j.policy))
	for _, target := range []time.Duration{100 * time.Millisecond, 500 * time.Millisecond, 2 * time.Second} {
		live := []topology.SpoutOption{topology.Live(), topology.Deadline(target)}
		two, movable := topology.Parallelism(2), topology.Movable() // no bolt has more than settings in its fields
		suffix := "-" + target.String()

		topology.AddApplication(b, "parse"+suffix, func(b *topology.Builder) {
			messages := topology.AddSpout(b, "messages", newFeed(j, "parse"+suffix, reading.message), live...)
			readings := topology.AddBolt(b, "parse", messages.Shuffle(), bolt.Map(parse), two)
			topology.AddSink(b, "results", readings.Shuffle(), newCounter[reading]("readings"), movable)
		})
		topology.AddApplication(b, "search"+suffix, func(b *topology.Builder) {
			readings := topology.AddSpout(b, "readings", newFeed(j, "search"+suffix, itself), live...)
			warnings := topology.AddBolt(b, "search", readings.Shuffle(), newSearcher, two, movable)
			topology.AddSink(b, "results", warnings.Shuffle(), newCounter[warning]("warnings"), movable)
		})
		topology.AddApplication(b, "window"+suffix, func(b *topology.Builder) {
			readings := topology.AddSpout(b, "readings", newFeed(j, "window"+suffix, itself), live...)
			speeds, _ := window.Aggregate(b, "speeds", window.ByKey(readings, reading.road), window.Tumbling(time.Second), addSpeed, nil, two)
			jams := topology.AddBolt(b, "jams", speeds.Shuffle(), bolt.Filter(jammed))
			topology.AddSink(b, "results", jams.Shuffle(), newCounter[roadSpeeds]("jams"), movable)
		})
	}
}
