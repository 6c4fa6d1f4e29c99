package topotest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

func TestRewindIsExactWhicheverWorkersDie(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		words, counts := topotest.NewFeed[string](h), topotest.StateOf[string, int](h, "count")
		counts.Seed(map[string]int{"a": 100})
		h.Start(countWords(words, 2), topology.Workers(3), topology.Recovery(topology.Rewind))
		for round := range 6 {
			if words.Send("a", "b", "c"); round%2 == 1 {
				h.Checkpoint()
			}
			h.Kill(round % 3)
		}
		h.Drain()
		assert.Equal(t, map[string]int{"a": 106, "b": 6, "c": 6}, counts.All())
		assert.Equal(t, outcome.Ledger{Emitted: 18, Complete: 18}, h.Ledger())
	})
}

func TestUnderContinueCheckpointsGoOnAfterEachDeath(t *testing.T) {
	for workers := 1; workers <= 3; workers++ {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) {
			topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
				words, counts := topotest.NewFeed[string](h), topotest.StateOf[string, int](h, "count")
				h.Start(countWords(words, 2), topology.Workers(workers))
				for round := range 8 {
					words.Send("a", "b", "c")
					if h.Checkpoint(); round == 1 {
						h.Restart() // so that successors do not count epochs from 0
					} else {
						h.Kill(round % workers)
					}
				}
				h.Drain()
				assert.Equal(t, map[string]int{"a": 8, "b": 8, "c": 8}, counts.All())
				assert.Equal(t, outcome.Ledger{Emitted: 18, Complete: 18}, h.Ledger())
			})
		})
	}
}

func TestRootsInFlightAreLostWithEitherWorker(t *testing.T) {
	stuck := bolt.Of(func(c *bolt.Call[int], _ int) error {
		<-c.Context().Done()
		return c.Context().Err()
	})
	for _, component := range []string{"feed", "bolt"} {
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			feed, _ := topotest.Bolt(h, stuck, nil)
			feed.Send(1, 2)
			h.Kill(h.WorkerOf(component, 0))
			assert.Equal(t, outcome.Ledger{Emitted: 2, Lost: 2}, h.Ledger(), component)
		})
	}
}

func TestCheckpointWaitsForSlowRoots(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed := topotest.NewFeed[time.Duration](h)
		h.Start(func(b *topology.Builder) {
			topology.AddSink(b, "out", topology.AddSpout(b, "in", feed.Resumable).Global(), bolt.Each(func(d time.Duration) error {
				time.Sleep(d)
				return nil
			}))
		})
		feed.Send(1500 * time.Millisecond)
		h.Advance(1200 * time.Millisecond)
		feed.Send(5 * time.Second)
		h.Checkpoint()
		h.Restart()
		assert.Zero(t, h.Ledger().Emitted)
	})
}

func TestSeededStateIsCopiedOutlastsAKillAndExpires(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, lists := topotest.NewFeed[int](h), topotest.StateOf[int, []int](h, "keep")
		lists.Seed(map[int][]int{1: {2}})
		h.Start(func(b *topology.Builder) {
			topology.AddStateful(b, "keep", topology.AddSpout(b, "in", feed.Spout).Global(), func(*bolt.State[int, []int]) bolt.Sink[int] {
				return bolt.Each(func(int) error { return nil })()
			}, topology.ExpireAfter(1500*time.Millisecond), topology.Parallelism(2))
		})
		lists.Get(1)[0] = 3
		assert.Equal(t, []int{2}, lists.Get(1))
		h.Kill(h.WorkerOf("keep", 0))
		h.Advance(1500*time.Millisecond - 1)
		assert.Equal(t, map[int][]int{1: {2}}, lists.All())
		h.Advance(1)
		assert.Empty(t, lists.All())
	})
}

func TestMisuseFailsTheTest(t *testing.T) {
	start := func(h *topotest.Harness) { h.Start(countWords(topotest.NewFeed[string](h), 1)) }
	for name, misuse := range map[string]func(*topotest.Harness){
		"a seed after the start": func(h *topotest.Harness) { start(h); topotest.StateOf[string, int](h, "count").Seed(nil) },
		"a seed for a spout":     func(h *topotest.Harness) { topotest.StateOf[string, int](h, "words").Seed(nil); start(h) },
		"a seed of other types":  func(h *topotest.Harness) { topotest.StateOf[string, int8](h, "count").Seed(nil); start(h) },
		"the state of a spout":   func(h *topotest.Harness) { start(h); topotest.StateOf[string, int](h, "words").All() },
		"the state of nothing":   func(h *topotest.Harness) { start(h); topotest.StateOf[string, int](h, "nothing").All() },
		"no such task":           func(h *topotest.Harness) { start(h); h.WorkerOf("count", 1) },
		"no such worker":         func(h *topotest.Harness) { start(h); h.Kill(2) },
		"no checkpoints":         func(h *topotest.Harness) { topotest.Bolt(h, bolt.Map(time.ParseDuration), nil); h.Checkpoint() },
	} {
		inner, ended := new(testing.T), make(chan struct{})
		go func() { // which the failure ends
			defer close(ended)
			topotest.Run(inner, func(_ *testing.T, h *topotest.Harness) { misuse(h) })
		}()
		<-ended
		assert.True(t, inner.Failed(), name)
	}
}
