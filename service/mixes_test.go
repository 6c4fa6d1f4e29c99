package service_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

type ints = topology.Stream[int]

// addDelay adds a bolt that passes each tuple on after a time.
func addDelay[T any](b *topology.Builder, name string, in topology.Stream[T], takes time.Duration) topology.Stream[T] {
	return topology.AddBolt(b, name, in.Shuffle(), bolt.Map(func(v T) (T, error) {
		time.Sleep(takes)
		return v, nil
	}), topology.WaitsOnIO(1000), topology.Length(takes))
}

// addStuckLog adds a detached sink that takes nothing until the returned function is called.
func addStuckLog[T any](b *topology.Builder, in topology.Stream[T]) (mend func()) {
	mended := make(chan struct{})
	topology.AddSink(b, "log", in.Shuffle(), bolt.Each(func(T) error { <-mended; return nil }), topology.Detached())
	return func() { close(mended) }
}

func TestABatchInAGatherLeavesInTimeForIt(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		var port *service.Port[int, topology.Answers[int, int]]
		h.Start(func(b *topology.Builder) {
			port = service.AddPort(b, "asks", func(in ints) topology.Stream[topology.Answers[int, int]] {
				batched := func(in ints) ints {
					return topology.AddBatchBolt(b, "batched", in.Shuffle(), 100, bolt.MapBatch(func(_ context.Context, all []int) ([]int, error) {
						time.Sleep(5 * ms)
						return all, nil
					}), topology.WaitsOnIO(100), topology.BatchWait(100*ms))
				}
				plain := func(in ints) ints { return addDelay(b, "plain", in, ms) }
				return addDelay(b, "rank", topology.Gather(b, "both", in, 1, batched, plain), 110*ms)
			}, topology.Guarantee(0.5))
		})
		var callers sync.WaitGroup
		var short atomic.Int32
		for n := range 600 {
			callers.Go(func() {
				if a, _ := port.Ask(within(t, 200*ms), n); a.Level < 1 {
					short.Add(1)
				}
			})
			time.Sleep(5 * ms)
		}
		callers.Wait()
		assert.Zero(t, short.Load())
	})
}

func TestARequestIsRetriedWhileABacklogWaitsForALog(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		var port *service.Port[int, int]
		var mend func()
		var tries atomic.Int32
		h.Start(func(b *topology.Builder) {
			backlog := topology.AddSpout(b, "backlog", spout.Values(make([]int, 20_000)...))
			port = service.AddPort(b, "asks", func(in ints) ints {
				out := topology.AddBolt(b, "flaky", topology.Merge(backlog.Shuffle(), in.Shuffle()), bolt.Map(func(n int) (int, error) {
					if n > 0 && tries.Add(1) == 1 {
						return 0, errors.New("try again")
					}
					return n, nil
				}), topology.Retry(1, ms))
				mend = addStuckLog(b, out)
				return out
			})
		})
		defer mend()
		time.Sleep(time.Second)
		a, err := port.Ask(within(t, time.Second), 7)
		require.NoError(t, err)
		assert.Equal(t, service.Answer[int]{Value: 7, Level: 1, Latency: ms}, a)
	})
}

func TestALogOfMissedRootsThatIsFarBehindCostsTheirOtherReadersNone(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		const roots = 140_000
		var mend func()
		var handled atomic.Int32
		tuples := make(chan int, 1000)
		h.Start(func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", spout.Chan(tuples), topology.Live(), topology.Deadline(time.Second))
			topology.AddSink(b, "fail", in.Shuffle(), bolt.Each(func(int) error { return context.Canceled }))
			missed := topology.Missed(in)
			topology.AddSink(b, "fallback", missed.Shuffle(), bolt.Each(func(spout.Root[int]) error { handled.Add(1); return nil }))
			mend = addStuckLog(b, missed)
		})
		defer mend()
		for n := range roots {
			tuples <- n
			if n%1000 == 0 {
				time.Sleep(ms)
			}
		}
		time.Sleep(2 * time.Second)
		assert.EqualValues(t, roots, handled.Load())
	})
}

// epochLog is a sink at which tuples wait for their epoch.
type epochLog struct{ rows *atomic.Int64 }

func (l epochLog) Execute(*bolt.SinkCall, int) error       { l.rows.Add(1); return nil }
func (epochLog) EndEpoch(*bolt.SinkCall, bolt.Epoch) error { return nil }

func TestWhatWaitsAtALogForTheEpochOfAStuckRootIsBounded(t *testing.T) {
	const roots, bound = 160_000, exchange.MaxDetached + 5000
	for name, opts := range map[string][]topology.SpoutOption{"waiting": nil, "live": {topology.Live(), topology.Deadline(time.Minute)}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var passed, rows atomic.Int64
				tuples := make(chan int, roots)
				running := runOnRig(t, 1, func(b *topology.Builder) {
					out := topology.AddBolt(b, "work", topology.AddSpout(b, "in", spout.Chan(tuples), opts...).Shuffle(), bolt.Map(func(n int) (int, error) {
						if n < 0 {
							time.Sleep(25 * time.Second)
						}
						passed.Add(1)
						return n, nil
					}), topology.WaitsOnIO(64))
					topology.AddSink(b, "log", out.Shuffle(), func() epochLog { return epochLog{&rows} }, topology.Detached())
				})()
				tuples <- -1
				time.Sleep(2 * time.Second)
				for n := range roots {
					if tuples <- n; n%1000 == 0 {
						time.Sleep(50 * ms)
					}
				}
				time.Sleep(time.Second)
				passedWhileStuck := passed.Load()
				time.Sleep(time.Minute)

				dropped := int64(running.Snapshot().Components[2].Spoiled)
				assert.EqualValues(t, roots+1, running.Snapshot().Ledger.Complete)
				assert.EqualValues(t, roots+1, rows.Load()+dropped)
				assert.Less(t, passedWhileStuck-dropped, int64(bound))
				assert.Equal(t, name == "live", dropped > 0)
			})
		})
	}
}

// The reports of the other worker take longer than the margin.
func TestARequestThatIsStuckFarAwayIsChargedToABoltThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var port *service.Port[job, string]
		built, err := topology.Build("test", func(b *topology.Builder) {
			port = service.AddPort(b, "jobs", func(in topology.Stream[job]) topology.Stream[string] {
				near := addDelay(b, "near", in, 20*ms)
				return topology.AddBolt(b, "work", addDelay(b, "far", near, 2*ms).Shuffle(), bolt.Of(work), topology.WaitsOnIO(10))
			})
		}, topology.Workers(2))
		require.NoError(t, err)
		networks := rig.Memory(2, func(int, int, bool) time.Duration { return 10 * ms })
		running, err := rig.Start((*engine.Program)(built), networks, func(c *engine.Config) { c.Placement = []int{0, 0, 1, 1, 0} })
		require.NoError(t, err)
		defer running.Close()

		var charged []string
		for range 3 {
			for id := range 50 {
				_, err := port.Ask(within(t, time.Second), quick(id))
				require.NoError(t, err)
			}
			a, _ := port.Ask(within(t, 200*ms), slow(time.Hour))
			charged = append(charged, a.Component)
		}
		assert.Equal(t, []string{"far", "work", "work"}, charged, "the first is a guess")
	})
}
