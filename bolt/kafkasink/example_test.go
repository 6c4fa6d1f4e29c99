package kafkasink_test

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt/kafkasink"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func Example() {
	ctx := context.Background()
	kafka := must(kfake.NewCluster(kfake.SeedTopics(1, "orders"))) // stands in for your brokers
	defer kafka.Close()

	type order struct{ Customer, Item string }
	must(gale.Run(ctx, must(topology.Build("export", func(b *topology.Builder) {
		orders := topology.AddSpout(b, "orders", spout.Values(order{"ada", "tea"}))
		topology.AddSink(b, "produce", orders.Global(), kafkasink.New(kafkasink.Config[order]{
			Brokers: kafka.ListenAddrs(), Topic: "orders",
			Key: func(o order) []byte { return []byte(o.Customer) },
		}), topology.Shadowed())
	}))))

	consumer := must(kgo.NewClient(kgo.SeedBrokers(kafka.ListenAddrs()...), kgo.ConsumeTopics("orders"),
		kgo.FetchIsolationLevel(kgo.ReadCommitted())))
	defer consumer.Close()
	for _, r := range consumer.PollFetches(ctx).Records() {
		fmt.Printf("%s: %s\n", r.Key, r.Value)
	}
	// Output: ada: {"Customer":"ada","Item":"tea"}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
