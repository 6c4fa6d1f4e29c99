package topology_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func run(build func(*topology.Builder)) {
	t, err := topology.Build("example", build)
	if err == nil {
		_, err = gale.Run(context.Background(), t)
	}
	if err != nil {
		fmt.Println(err)
	}
}

func printer[T any]() bolt.Func[T, bolt.None] {
	return func(_ *bolt.SinkCall, v T) error {
		_, err := fmt.Println(v)
		return err
	}
}

func ExampleBuild() {
	run(func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values(1, 2), topology.Guarantee(95))
		topology.AddSink(b, "print", in.Shuffle(), printer[int], topology.Parallelism(0))
	})
	// Output:
	// the topology is invalid:
	//   - "in": the guarantee is 95; give a fraction from 0 to 1, such as 0.95
	//   - "print": parallelism is 0; choose from 1 to 1024
}

func ExampleFaults() {
	_, err := topology.Build("example", func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values(1, 2), topology.Guarantee(95))
		topology.AddSink(b, "in", in.Shuffle(), printer[int])
	})
	faults, _ := errors.AsType[topology.Faults](err)
	for _, f := range faults {
		fmt.Println(f.Component, f.Kind, "-", f.Remedy)
	}
	// Output:
	// in invalid-value - give a fraction from 0 to 1, such as 0.95
	// in duplicate-name - rename one
}

func ExampleOutput() {
	const odd bolt.Output[int] = "odd"
	run(func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values(1, 2, 3))
		even := topology.AddBolt(b, "parity", in.Shuffle(), bolt.Of(func(c *bolt.Call[int], n int) error {
			if n%2 == 1 {
				odd.Emit(c, n)
			} else {
				c.Emit(n)
			}
			return nil
		}))
		topology.AddSink(b, "print", topology.Output(even, odd).Shuffle(), printer[int])
	})
	// Output:
	// 1
	// 3
}

func ExampleMissed() {
	run(func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values("1", "two"))
		topology.AddBolt(b, "parse", in.Shuffle(), bolt.Map(strconv.Atoi))
		topology.AddSink(b, "dead-letters", topology.Missed(in).Shuffle(), bolt.Each(func(r spout.Root[string]) error {
			_, err := fmt.Printf("%s %s in %s: %s\n", r.Value, r.Outcome, r.Component, r.Error)
			return err
		}))
	})
	// Output: two failed in parse: strconv.Atoi: parsing "two": invalid syntax
}

func ExampleRace() {
	run(func(b *topology.Builder) {
		replica := func(name string, takes time.Duration) func(topology.Stream[string]) topology.Stream[string] {
			return func(in topology.Stream[string]) topology.Stream[string] {
				return topology.AddBolt(b, name, in.Shuffle(), bolt.Of(func(c *bolt.Call[string], question string) error {
					select {
					case <-time.After(takes):
						c.Emit(name + " answers " + question)
					case <-c.Context().Done(): // the race is lost
					}
					return nil
				}), topology.WaitsOnIO(16))
			}
		}
		in := topology.AddSpout(b, "in", spout.Values("first"))
		answers := topology.Race(b, "ask", in, replica("far", time.Hour), replica("near", time.Millisecond))
		topology.AddSink(b, "print", answers.Shuffle(), printer[string])
	})
	// Output: near answers first
}

func ExampleJoin() {
	run(func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values("to be"))
		joined := topology.Join(b, "both", in,
			func(in topology.Stream[string]) topology.Stream[string] {
				return topology.AddBolt(b, "words", in.Shuffle(), bolt.FlatMap(func(s string) ([]string, error) { return strings.Fields(s), nil }))
			},
			func(in topology.Stream[string]) topology.Stream[int] {
				return topology.AddBolt(b, "length", in.Shuffle(), bolt.Map(func(s string) (int, error) { return len(s), nil }))
			})
		topology.AddSink(b, "print", joined.Shuffle(), printer[topology.Joined[string, string, int]])
	})
	// Output: {to be [to be] [5]}
}
