package service_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/service"
)

// This cluster has no topology yet. Once "shop" has been submitted, the same call returns its port.
func ExampleDial() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "cluster")
	if err != nil {
		log.Fatal(err)
	}
	node, err := nimbus.Start(ctx, nimbus.Config{Dir: dir})
	if err != nil {
		log.Fatal(err)
	}

	prices, err := service.Dial[string, int](ctx, node.CallerFile(), "shop", "prices")
	if err == nil {
		fmt.Println(prices.Ask(ctx, "tea"))
		prices.Close()
	} else if errors.Is(err, service.ErrUnavailable) {
		fmt.Println(err)
	}

	if err := errors.Join(node.Close(), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	// Output: the port takes no requests: no worker serves port "prices" of topology "shop"; check the names, and that the topology is running
}
