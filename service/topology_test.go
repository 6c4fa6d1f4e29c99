package service_test

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

// runOnRig runs a topology on workers with one executor each, which hand tuples over in memory.
func runOnRig(t *testing.T, workers int, build func(*topology.Builder)) (start func() *rig.Rig) {
	built, err := topology.Build("test", build, topology.Workers(workers))
	require.NoError(t, err)
	return func() *rig.Rig {
		r, err := rig.Start((*engine.Program)(built), rig.Memory(workers, nil), func(*engine.Config) {})
		require.NoError(t, err)
		t.Cleanup(r.Close)
		synctest.Wait()
		return r
	}
}

func TestAskingBeforeDuringAndAfterARun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var port *service.Port[job, string]
		start := runOnRig(t, 1, func(b *topology.Builder) { port = addJobs(b) })

		_, err := port.Ask(within(t, time.Second), quick(1))
		assert.ErrorIs(t, err, service.ErrUnavailable)
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		answers := make(chan service.Answer[string])
		ask := func(j job) { a, _ := port.Ask(t.Context(), j); answers <- a }
		go ask(quick(2))
		time.Sleep(time.Second)
		running := start()
		assert.Equal(t, "2", (<-answers).Value)

		go ask(slow(time.Hour))
		time.Sleep(time.Second)
		running.Close()
		assert.Equal(t, service.Answer[string]{Outcome: outcome.Lost, Latency: time.Second, Component: "jobs", Reason: "its worker stopped"}, <-answers)
		_, err = port.Ask(t.Context(), quick(3))
		assert.ErrorIs(t, err, service.ErrUnavailable)

		start() // as after a rewind
		go ask(quick(4))
		assert.Equal(t, "4", (<-answers).Value)
	})
}

func TestARequestInADeadWorkerIsLost(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		port := startJobs(h)
		var caller sync.WaitGroup
		caller.Go(func() {
			a, _ := port.Ask(t.Context(), slow(time.Hour))
			assert.Equal(t, []any{outcome.Lost, "work"}, []any{a.Outcome, a.Component})
		})
		h.Advance(ms)
		h.Kill(1)
		caller.Wait()
		_, err := port.Ask(t.Context(), quick(1))
		assert.NoError(t, err)
	})
}

func TestAPausedPortSheds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var port *service.Port[job, string]
		running := runOnRig(t, 1, func(b *topology.Builder) { port = addJobs(b) })()
		running.Pause(true)
		go func() { _, _ = port.Ask(cancelledAfter(t, ms), quick(1)) }()
		a, _ := port.Ask(within(t, 100*ms), quick(2))
		assert.Equal(t, outcome.Shed, a.Outcome)
		assert.Less(t, a.Latency, 100*ms)
		time.Sleep(time.Minute)
		assert.Equal(t, outcome.Ledger{Emitted: 2, Shed: 1, Expired: 1}, running.Snapshot().Ledger)
	})
}

func cancelledAfter(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(d, cancel)
	return ctx
}

// The bolt also emits for the updates, which nobody has asked for.
func TestRequestsReadStateThatAnotherSpoutWrites(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		var port *service.Port[string, int]
		feed := topotest.NewFeed[string](h)
		key := func(word string) string { return strings.TrimSuffix(word, "?") }
		h.Start(func(b *topology.Builder) {
			words := topology.AddSpout(b, "words", feed.Spout)
			port = service.AddPort(b, "counts", func(in topology.Stream[string]) topology.Stream[int] {
				both := topology.Merge(topology.ByKey(words, key), topology.ByKey(in, key))
				return topology.AddStateful(b, "count", both, func(counts *bolt.State[string, int]) bolt.Func[string, int] {
					return func(c *bolt.Call[int], word string) error {
						if word == key(word) {
							counts.Set(word, counts.Get(word)+1)
						}
						c.Emit(counts.Get(key(word)))
						return nil
					}
				}, topology.Parallelism(3))
			})
		})
		feed.Send("a", "b", "a")
		for word, want := range map[string]int{"a?": 2, "b?": 1, "c?": 0} {
			a, err := port.Ask(t.Context(), word)
			require.NoError(t, err)
			assert.Equal(t, want, a.Value)
		}
		assert.Equal(t, outcome.Ledger{Emitted: 6, Complete: 6}, h.Ledger())
	})
}

func TestALargeAnswerCrossesWorkersUpToTheLimit(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		var port *service.Port[int, []byte]
		h.Start(func(b *topology.Builder) {
			port = service.AddPort(b, "sizes", func(in topology.Stream[int]) topology.Stream[[]byte] {
				return topology.AddBolt(b, "make", in.Shuffle(), bolt.Map(func(n int) ([]byte, error) { return make([]byte, n), nil }))
			})
		})
		a, err := port.Ask(t.Context(), 4<<20-8)
		require.NoError(t, err)
		assert.Len(t, a.Value, 4<<20-8)
		_, err = port.Ask(t.Context(), 5<<20)
		assert.ErrorContains(t, err, "over the size limit")
	})
}

func TestBuildReportsAPortThatCannotAnswer(t *testing.T) {
	type stream = topology.Stream[int]
	_, err := topology.Build("test", func(b *topology.Builder) {
		other := topology.AddSpout(b, "other", spout.Values(1))
		service.AddPort[int, int](b, "nil", nil)
		service.AddPort(b, "zero", func(stream) (none stream) { return none })
		service.AddPort(b, "unrelated", func(stream) stream { return other })
		service.AddPort(b, "missed", topology.Missed[int])
		service.AddPort(b, "channels", func(in topology.Stream[chan int]) topology.Stream[chan int] { return in })
		service.AddPort(b, "detached", func(in stream) stream {
			return topology.AddBolt(b, "log", in.Shuffle(), bolt.Filter(func(int) bool { return true }), topology.Detached())
		})
		topology.Reply(other, other)
	})
	for _, want := range []string{
		`"nil": its function is nil`, `"zero": its answers do not derive`, `"unrelated": its answers do not derive`,
		`"detached": its answers do not derive`, `"missed": its answers do not derive`, `"channels": its tuples cannot be encoded`, `"other": it takes no requests`,
	} {
		assert.ErrorContains(t, err, want)
	}
}

// Bolts that ignore their contexts, few executors, and callers with all kinds of patience.
func TestEveryCallerIsAnsweredInTimeAsTheLedgerSays(t *testing.T) {
	type caller struct {
		job
		At, Limit, GivesUp time.Duration
	}
	millis := func(least, most int) *rapid.Generator[time.Duration] {
		return rapid.Map(rapid.IntRange(least, most), func(n int) time.Duration { return time.Duration(n) * ms })
	}
	rapid.Check(t, func(r *rapid.T) {
		workers, tasks := rapid.IntRange(1, 3).Draw(r, "workers"), topology.Parallelism(rapid.IntRange(1, 2).Draw(r, "tasks"))
		callers := make([]caller, rapid.IntRange(1, 30).Draw(r, "callers"))
		for id := range callers {
			j := job{ID: id, Takes: millis(0, 40).Draw(r, "takes"), Answers: rapid.SampledFrom([]int{1, 1, 1, 0, 2}).Draw(r, "answers")}
			callers[id] = caller{j, millis(0, 50).Draw(r, "at"), millis(1, 200).Draw(r, "limit"), millis(0, 400).Draw(r, "gives up")}
		}
		synctest.Test(t, func(t *testing.T) {
			var port *service.Port[job, string]
			running := runOnRig(t, workers, func(b *topology.Builder) {
				port = service.AddPort(b, "jobs", func(in topology.Stream[job]) topology.Stream[string] {
					return topology.AddBolt(b, "work", in.Shuffle(), bolt.FlatMap(func(j job) ([]string, error) {
						time.Sleep(j.Takes)
						return []string{strconv.Itoa(j.ID), "too many"}[:j.Answers], nil
					}), tasks)
				}, tasks)
			})()
			answers := make([]service.Answer[string], len(callers))
			var asking sync.WaitGroup
			for id, c := range callers {
				asking.Go(func() {
					time.Sleep(c.At)
					ctx, cancel := context.WithTimeout(cancelledAfter(t, c.GivesUp), c.Limit)
					defer cancel()
					answers[id], _ = port.Ask(ctx, c.job)
				})
			}
			asking.Wait()
			time.Sleep(time.Second)
			told := outcome.Ledger{Emitted: uint64(len(callers))}
			for id, a := range answers {
				told.Add(a.Outcome, 1)
				assert.Less(r, a.Latency, callers[id].Limit)
				assert.LessOrEqual(r, a.Latency, callers[id].GivesUp)
				assert.Equal(r, a.Outcome.Finished(), a.Value == strconv.Itoa(id))
			}
			assert.Equal(r, told, running.Snapshot().Ledger)
		})
	})
}
