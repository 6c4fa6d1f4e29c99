package apps

import (
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/priority"
	"github.com/gale-stream/gale/topology"
)

// Ranks is a pool. In each application, only texts with a priority reach the sink.
func Ranks() gale.App {
	return gale.App{Name: "ranks", Build: func(b *topology.Builder, _ []string) error {
		topology.AddApplication(b, "a", application)
		topology.AddApplication(b, "b", application)
		return nil
	}}
}

func application(b *topology.Builder) {
	texts := topology.AddSpout(b, "texts", spout.Of(func(c *spout.Call[string]) error {
		time.Sleep(10 * time.Millisecond)
		c.Emit("There is a gas leak")
		return nil
	}))
	topology.Prioritize(texts, priority.Words("text", func(text string) string { return text }, map[string]int{"fire": 10}))
	ranked := topology.AddBolt(b, "filter", texts.RoundRobin(), bolt.Of(func(c *bolt.Call[string], text string) error {
		if c.Priority() > 0 {
			c.Emit(text)
		}
		return nil
	}), topology.Parallelism(2))
	topology.AddSink(b, "urgent", ranked.Global(), bolt.Each(func(string) error { return nil }))
}
