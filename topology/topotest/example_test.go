package topotest_test

import (
	"fmt"
	"testing"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

// countWords returns a topology that counts a feed's words in the keyed state of "count".
func countWords(words *topotest.Feed[string], tasks int) func(*topology.Builder) {
	return func(b *topology.Builder) {
		in := topology.AddSpout(b, "words", words.Resumable)
		topology.AddStateful(b, "count", topology.ByKey(in, func(word string) string { return word }),
			func(counts *bolt.State[string, int]) bolt.Func[string, bolt.None] {
				return func(_ *bolt.SinkCall, word string) error {
					counts.Set(word, counts.Get(word)+1)
					return nil
				}
			}, topology.Parallelism(tasks))
	}
}

func ExampleStateOf() {
	t := new(testing.T) // a test has its own
	topotest.Run(t, func(_ *testing.T, h *topotest.Harness) {
		words, counts := topotest.NewFeed[string](h), topotest.StateOf[string, int](h, "count")
		counts.Seed(map[string]int{"go": 41})
		h.Start(countWords(words, 2))

		words.Send("go", "stop")
		fmt.Println(counts.Get("go"))
		fmt.Println(counts.All())
	})
	// Output:
	// 42
	// map[go:42 stop:1]
}

func ExampleHarness_Kill() {
	t := new(testing.T) // a test has its own
	for _, mode := range []topology.RecoveryMode{topology.Continue, topology.Rewind} {
		topotest.Run(t, func(_ *testing.T, h *topotest.Harness) {
			words, counts := topotest.NewFeed[string](h), topotest.StateOf[string, int](h, "count")
			h.Start(countWords(words, 1), topology.Recovery(mode))

			words.Send("early")
			h.Checkpoint()
			words.Send("late")
			h.Kill(h.WorkerOf("count", 0))
			fmt.Println(mode, counts.All())
		})
	}
	// Output:
	// continue map[early:1]
	// rewind map[early:1 late:1]
}

func ExampleHarness_Restart() {
	t := new(testing.T) // a test has its own
	topotest.Run(t, func(_ *testing.T, h *topotest.Harness) {
		words, counts := topotest.NewFeed[string](h), topotest.StateOf[string, int](h, "count")
		h.Start(countWords(words, 1))

		words.Send("a", "b")
		h.Checkpoint()
		words.Send("a")
		h.Restart()
		fmt.Println(counts.All(), "after reading", h.Ledger().Emitted, "again")
	})
	// Output: map[a:2 b:1] after reading 1 again
}

func ExampleHarness_RestartAs() {
	t := new(testing.T) // a test has its own
	topotest.Run(t, func(_ *testing.T, h *topotest.Harness) {
		words, counts := topotest.NewFeed[string](h), topotest.StateOf[string, int](h, "count")
		h.Start(countWords(words, 1))
		words.Send("a", "b", "c")
		h.Drain()

		h.RestartAs(countWords(words, 3))
		words.Send("a", "b", "c")
		fmt.Println(counts.All())
	})
	// Output: map[a:2 b:2 c:2]
}
