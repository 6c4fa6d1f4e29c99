package natsspout_test

import (
	"context"
	"fmt"
	"os"
	"time"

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

func ExampleAddPort() {
	broker := natstest.RunServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true}) // stands in for yours
	defer broker.Shutdown()
	run := must(gale.Start(context.Background(), must(topology.Build("maths", func(b *topology.Builder) {
		config := natsspout.PortConfig[int, int]{Requests: natsspout.CoreConfig[int]{URL: broker.ClientURL(), Subject: "square"}}
		natsspout.AddPort(b, "requests", config, func(in topology.Stream[int]) topology.Stream[int] {
			return topology.AddBolt(b, "square", in.Shuffle(), bolt.Map(func(n int) (int, error) { return n * n, nil }))
		})
	}))))
	defer func() { run.Drain(); must(run.Wait()) }()

	conn := must(nats.Connect(broker.ClientURL()))
	defer conn.Close()
	reply := must(conn.Request("square", []byte("12"), time.Minute))
	fmt.Println(string(reply.Data), reply.Header.Get(natsspout.OutcomeHeader))
	// Output: 144 complete
}
