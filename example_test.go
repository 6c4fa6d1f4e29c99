package gale_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func ExampleRun() {
	sum := 0
	t, err := topology.Build("sum", func(b *topology.Builder) {
		texts := topology.AddSpout(b, "texts", spout.Values("1", "2", "three", "4"))
		numbers := topology.AddBolt(b, "parse", texts.Shuffle(), bolt.Map(strconv.Atoi), topology.Parallelism(2))
		results := topology.AddOutbox(b, "results", func(n int) { sum += n })
		topology.AddSink(b, "send", numbers.Global(), bolt.Of(func(c *bolt.SinkCall, n int) error {
			return results.Send(c.Context(), n)
		}))
	})
	if err != nil {
		log.Fatal(err)
	}
	report, err := gale.Run(context.Background(), t)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("sum", sum, "at level", report.Level)
	fmt.Println(report.Outcomes.Failed, "failed:", report.Component("parse").Errors[0])
	// Output:
	// sum 7 at level 0.75
	// 1 failed: strconv.Atoi: parsing "three": invalid syntax
}

func ExampleStart() {
	words, lengths := make(chan string), make(chan int)
	t, err := topology.Build("lengths", func(b *topology.Builder) {
		in := topology.AddSpout(b, "words", spout.Chan(words))
		topology.AddSink(b, "measure", in.Shuffle(), bolt.Each(func(word string) error {
			lengths <- len(word)
			return nil
		}))
	})
	if err != nil {
		log.Fatal(err)
	}
	run, err := gale.Start(context.Background(), t)
	if err != nil {
		log.Fatal(err)
	}
	prometheus.NewRegistry().MustRegister(run.Collector())

	words <- "gale"
	fmt.Println(<-lengths, "letters")

	run.Drain()
	report, err := run.Wait()
	fmt.Println(report.Outcomes.Complete, "complete;", "error:", err)
	// Output:
	// 4 letters
	// 1 complete; error: <nil>
}

// A shadowed sink acts only on epochs that reach the guarantee.
func ExampleRun_withheld() {
	t, err := topology.Build("strict", func(b *topology.Builder) {
		texts := topology.AddSpout(b, "texts", spout.Values("1", "two"), topology.Guarantee(0.95))
		numbers := topology.AddBolt(b, "parse", texts.Shuffle(), bolt.Map(strconv.Atoi))
		topology.AddSink(b, "print", numbers.Global(), bolt.Each(func(n int) error {
			_, err := fmt.Println(n)
			return err
		}), topology.Shadowed())
	})
	if err != nil {
		log.Fatal(err)
	}
	report, err := gale.Run(context.Background(), t)
	if errors.Is(err, gale.ErrWithheld) {
		fmt.Println(report.Withheld, "withheld at level", report.Level)
	}
	// Output: 1 withheld at level 0.5
}

// Ending the context drains a topology whose input has no end.
func ExampleRun_drain() {
	ctx, stop := context.WithCancel(context.Background())
	t, err := topology.Build("endless", func(b *topology.Builder) {
		ones := topology.AddSpout(b, "ones", spout.Of(func(c *spout.Call[int]) error {
			c.Emit(1)
			return nil
		}))
		topology.AddSink(b, "enough", ones.Shuffle(), bolt.Each(func(int) error {
			stop()
			return nil
		}))
	})
	if err != nil {
		log.Fatal(err)
	}
	report, err := gale.Run(ctx, t)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("drained:", report.Drained, "in flight:", report.Outcomes.InFlight())
	// Output: drained: true in flight: 0
}

func ExampleMain() {
	var prefix string
	gale.Main(gale.App{
		Name:    "match",
		Usage:   "WORD...",
		Summary: "Match prints the words that have a prefix.",
		Flags:   func(f *flag.FlagSet) { f.StringVar(&prefix, "prefix", "", "keep the words that start with `TEXT`") },
		Build: func(b *topology.Builder, args []string) error {
			if len(args) == 0 {
				return gale.Usagef("give at least one word")
			}
			words := topology.AddSpout(b, "words", spout.Values(args...))
			kept := topology.AddBolt(b, "match", words.Shuffle(), bolt.Filter(func(w string) bool { return strings.HasPrefix(w, prefix) }))
			topology.AddSink(b, "print", kept.Global(), bolt.Each(func(w string) error {
				_, err := fmt.Println(w)
				return err
			}))
			return nil
		},
	})
}
