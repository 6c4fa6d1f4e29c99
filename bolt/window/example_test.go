package window_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/window"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

type Event struct {
	User   string
	Minute int
	Cents  int
}

func (e Event) user() string    { return e.User }
func (e Event) time() time.Time { return time.Date(2026, time.May, 1, 9, e.Minute, 0, 0, time.UTC) }

// byUser adds a spout of events, and keys them.
func byUser(b *topology.Builder, name string, events ...Event) window.Input[string, Event] {
	stream := topology.AddSpout(b, name, spout.Values(events...))
	topology.EventTime(stream, Event.time, topology.Watermarks{Lag: 5 * time.Second})
	return window.ByKey(stream, Event.user).EventTime(Event.time)
}

// show adds a sink that prints results.
func show[A any](b *topology.Builder, results topology.Stream[window.Result[string, A]]) {
	topology.AddSink(b, "print", results.Global(), bolt.Of(func(c *bolt.SinkCall, r window.Result[string, A]) error {
		fmt.Printf("%s to %s, %s: %v at level %v\n", r.Start.Format("15:04"), r.End.Format("15:04"), r.Key, r.Value, c.Level())
		return nil
	}), topology.Shadowed())
}

func run(build func(*topology.Builder)) {
	t, err := topology.Build("example", build)
	if err == nil {
		_, err = gale.Run(context.Background(), t)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// A visit ends after ten minutes without a click.
func ExampleCount() {
	run(func(b *topology.Builder) {
		clicks := byUser(b, "clicks", Event{User: "a"}, Event{User: "b", Minute: 3}, Event{User: "a", Minute: 8}, Event{User: "a", Minute: 30})
		visits, _ := window.Count(b, "visits", clicks, window.Session(10*time.Minute))
		show(b, visits)
	})
	// Output:
	// 09:03 to 09:13, b: 1 at level 1
	// 09:00 to 09:18, a: 2 at level 1
	// 09:30 to 09:40, a: 1 at level 1
}

func ExampleAggregate() {
	run(func(b *topology.Builder) {
		payments := byUser(b, "payments", Event{User: "a", Minute: 1, Cents: 100}, Event{User: "a", Minute: 5, Cents: 20})
		spent, _ := window.Aggregate(b, "spent", payments, window.Sliding(10*time.Minute, 5*time.Minute),
			func(sum int, e Event) int { return sum + e.Cents },
			func(a, b int) int { return a + b })
		show(b, spent)
	})
	// Output:
	// 08:55 to 09:05, a: 100 at level 1
	// 09:00 to 09:10, a: 120 at level 1
	// 09:05 to 09:15, a: 20 at level 1
}

func ExampleJoin() {
	run(func(b *topology.Builder) {
		orders := byUser(b, "orders", Event{User: "a", Minute: 1, Cents: 100}, Event{User: "b", Minute: 2, Cents: 70})
		payments := byUser(b, "payments", Event{User: "a", Minute: 4, Cents: 100})
		joined, _ := window.Join(b, "paid", orders, payments, window.Tumbling(time.Hour))

		topology.AddSink(b, "print", joined.Global(), bolt.Each(func(r window.Result[string, window.Joined[Event, Event]]) error {
			for order, payment := range r.Value.Pairs() {
				fmt.Printf("%s paid after %d minutes\n", r.Key, payment.Minute-order.Minute)
			}
			if len(r.Value.Right) == 0 {
				fmt.Println(r.Key, "has not paid")
			}
			return nil
		}))
	})
	// Unordered output:
	// a paid after 3 minutes
	// b has not paid
}
