package spout_test

import (
	"context"
	"fmt"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// Both orders came an hour ago, and only one of them had that long.
func ExampleTimed() {
	type order struct {
		Name   string
		Placed time.Time
		Within time.Duration
	}
	orders, anHourAgo := make(chan order, 2), time.Now().Add(-time.Hour)
	orders <- order{"pizza", anHourAgo, 30 * time.Minute}
	orders <- order{"book", anHourAgo, 2 * time.Hour}
	close(orders)

	t, err := topology.Build("shop", func(b *topology.Builder) {
		in := topology.AddSpout(b, "orders", spout.Chan(orders, spout.Timed(func(o order) spout.Timing {
			return spout.Timing{Arrival: o.Placed, Deadline: o.Within}
		})), topology.Live(), topology.Deadline(time.Minute))
		topology.AddSink(b, "ship", in.Global(), bolt.Each(func(o order) error {
			_, err := fmt.Println("shipped the", o.Name)
			return err
		}))
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	report, err := gale.Run(context.Background(), t)
	fmt.Println(report.Outcomes.Complete, "of", report.Outcomes.Emitted, "in time; error:", err)
	// Output:
	// shipped the book
	// 1 of 2 in time; error: <nil>
}
