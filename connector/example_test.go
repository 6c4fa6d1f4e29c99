package connector_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// printer is a target that prints numbers. A real target would store the key with the items.
type printer struct{}

func (printer) Open(context.Context, bolt.Task) error { return nil }
func (printer) Timeout() time.Duration                { return connector.Patience }
func (printer) Close() error                          { return nil }

func (printer) Prepare(n int, level float64) (string, error) {
	if n < 0 {
		return "", errors.New("it is negative")
	}
	return fmt.Sprintf("%d at level %v", n, level), nil
}

func (printer) Write(_ context.Context, _ connector.Key, lines []connector.Item[string]) error {
	for _, line := range lines {
		fmt.Println(line.Data)
	}
	connector.AllWritten(lines)
	return nil
}

func ExampleNewSink() {
	newSink := connector.NewSink(func() connector.Target[int, string] { return printer{} }, func(n int, cause error) error {
		fmt.Printf("%d is a dead letter: %v\n", n, cause)
		return nil
	})
	t, err := topology.Build("print", func(b *topology.Builder) {
		numbers := topology.AddSpout(b, "numbers", spout.Values(-1, 2, 3))
		topology.AddSink(b, "printer", numbers.Global(), newSink, topology.Shadowed())
	})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := gale.Run(context.Background(), t); err != nil {
		log.Fatal(err)
	}
	// Output:
	// -1 is a dead letter: it is negative
	// 2 at level 1
	// 3 at level 1
}
