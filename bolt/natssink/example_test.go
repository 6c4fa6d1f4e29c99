package natssink_test

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natstest "github.com/nats-io/nats-server/v2/test"
	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt/natssink"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func ExampleCore() {
	broker := natstest.RunServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true}) // stands in for yours
	defer broker.Shutdown()
	conn := must(nats.Connect(broker.ClientURL()))
	defer conn.Close()
	published := must(conn.SubscribeSync("orders.*"))
	must(conn.RTT()) // now the server knows of the subscription

	type order struct{ City, Item string }
	must(gale.Run(context.Background(), must(topology.Build("export", func(b *topology.Builder) {
		orders := topology.AddSpout(b, "orders", spout.Values(order{"New York", "tea"}))
		topology.AddSink(b, "publish", orders.Global(), natssink.Core(natssink.Config[order]{
			URL: broker.ClientURL(), Subject: "orders",
			Tokens: func(o order) []string { return []string{o.City} },
		}))
	}))))

	m := must(published.NextMsg(time.Minute))
	fmt.Printf("%s: %s\n", m.Subject, m.Data)
	// Output: orders.New%20York: {"City":"New York","Item":"tea"}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
