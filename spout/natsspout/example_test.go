package natsspout_test

import (
	"context"
	"fmt"
	"os"

	"github.com/nats-io/nats-server/v2/server"
	natstest "github.com/nats-io/nats-server/v2/test"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout/natsspout"
	"github.com/gale-stream/gale/topology"
)

func ExampleJetStream() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "nats"))
	defer func() { _ = os.RemoveAll(dir) }()
	broker := natstest.RunServer(&server.Options{ // stands in for yours
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: dir,
	})
	defer broker.Shutdown()
	conn := must(nats.Connect(broker.ClientURL()))
	defer conn.Close()
	js := must(jetstream.New(conn))
	must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "orders"}))
	must(js.Publish(ctx, "orders", []byte(`{"item": "tea"}`)))

	type order struct{ Item string }
	must(gale.Run(ctx, must(topology.Build("shop", func(b *topology.Builder) {
		orders := topology.AddSpout(b, "orders", natsspout.JetStream(natsspout.JetStreamConfig[order]{
			URL: broker.ClientURL(), Stream: "orders", Consumer: "shop", StopAtEnd: true,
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
