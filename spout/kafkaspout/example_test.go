package kafkaspout_test

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout/kafkaspout"
	"github.com/gale-stream/gale/topology"
)

func Example() {
	ctx := context.Background()
	kafka := must(kfake.NewCluster(kfake.SeedTopics(1, "orders"))) // stands in for your brokers
	defer kafka.Close()
	producer := must(kgo.NewClient(kgo.SeedBrokers(kafka.ListenAddrs()...), kgo.DefaultProduceTopic("orders")))
	defer producer.Close()
	must(producer.ProduceSync(ctx, kgo.StringRecord(`{"item": "tea"}`)).First())

	type order struct{ Item string }
	must(gale.Run(ctx, must(topology.Build("shop", func(b *topology.Builder) {
		orders := topology.AddSpout(b, "orders", kafkaspout.New(kafkaspout.Config[order]{
			Brokers: kafka.ListenAddrs(), Topic: "orders", Group: "shop", StopAtEnd: true,
		}))
		topology.AddSink(b, "print", orders.Global(), bolt.Each(func(o order) error {
			_, err := fmt.Println(o.Item)
			return err
		}))
	}))))
	// Output: tea
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
