package jsonlsink_test

import (
	"context"
	"fmt"
	"os"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt/jsonlsink"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func Example() {
	type order struct {
		Item string `json:"item"`
	}
	t, err := topology.Build("export", func(b *topology.Builder) {
		orders := topology.AddSpout(b, "orders", spout.Values(order{"tea"}, order{"milk"}))
		topology.AddSink(b, "write", orders.Global(),
			jsonlsink.New(jsonlsink.Config[order]{Writer: os.Stdout, WithLevel: true}), topology.Shadowed())
	})
	if err == nil {
		_, err = gale.Run(context.Background(), t)
	}
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// {"level":1,"value":{"item":"tea"}}
	// {"level":1,"value":{"item":"milk"}}
}
