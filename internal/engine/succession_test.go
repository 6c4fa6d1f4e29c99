package engine_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/broker"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/link"
	"github.com/gale-stream/gale/internal/stats"
	"github.com/gale-stream/gale/perfguard"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// mortals are workers over NATS that can be killed and replaced, as nimbus would have it done.
type mortals struct {
	t            require.TestingT
	server       *broker.Server
	program      *engine.Program
	placement    []int
	workers      []*engine.Worker
	meshes       []closing
	incarnations []uint64
	buried       stats.Snapshot
}

func (m *mortals) launch(indexes ...int) {
	for _, i := range indexes {
		conn, err := m.server.Connect("worker")
		require.NoError(m.t, err)
		mesh, err := link.Open(link.Config{
			Data: conn, Control: conn, Subject: "test", Self: i, Peers: len(m.workers),
			Incarnation: m.incarnations[i], Incarnations: slices.Clone(m.incarnations),
		})
		require.NoError(m.t, err)
		w, err := engine.New(engine.Config{Program: m.program, Placement: m.placement, Self: i, Network: mesh, Incarnation: m.incarnations[i], Credit: 8})
		require.NoError(m.t, err)
		require.NoError(m.t, mesh.Listen(func(from int, msg []byte) { _ = w.Receive(from, msg) }))
		m.workers[i], m.meshes[i] = w, closing{mesh, conn.Close}
	}
	var opening errgroup.Group
	for _, i := range indexes {
		opening.Go(func() error { return m.workers[i].Open(context.Background()) })
	}
	require.NoError(m.t, opening.Wait())
	for _, i := range indexes {
		m.workers[i].Start()
	}
}

func (m *mortals) kill(victims ...int) {
	for _, i := range victims {
		m.meshes[i].Close()
		m.workers[i].Close()
		last := m.workers[i].Snapshot()
		last.Bury(0)
		m.buried.Add(&last)
		m.incarnations[i]++
	}
	for survivor := range m.workers {
		for _, i := range victims {
			if !slices.Contains(victims, survivor) {
				m.meshes[survivor].Replace(i, m.incarnations[i])
				m.workers[survivor].Replaced(i)
			}
		}
	}
	m.launch(victims...)
}

func (m *mortals) ledger() perfguard.Ledger {
	sum := m.buried.Ledger
	for _, w := range m.workers {
		sum = sum.Plus(w.Snapshot().Ledger)
	}
	return sum
}

func TestWorkersDieAndAreReplaced(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const workers = 3
		var next atomic.Int64
		var stop atomic.Bool
		var results journal[result]
		built, err := topology.Build("test", func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", spout.Of(func(c *spout.Call[int]) error {
				if stop.Load() {
					return io.EOF
				}
				next.Add(1)
				c.Emit(1)
				return nil
			}), topology.Deadline(time.Minute), topology.Guarantee(0), topology.Parallelism(2))
			replica := func(name string) func(stream) stream {
				return func(in stream) stream { return topology.AddBolt(b, name, in.Shuffle(), pass[int]()) }
			}
			raced := topology.Race(b, "race", in, replica("a"), replica("b"))
			topology.AddSink(b, "out", summing("sum", true)(b, raced).Global(), bolt.Of(func(c *bolt.SinkCall, sum int) error {
				results.add(result{Value: sum, Level: c.Level()})
				return nil
			}), topology.Shadowed())
		}, topology.Workers(workers), topology.EpochLength(10*ms),
			topology.Timing(rapid.SampledFrom([]deadline.Timing{deadline.Leased, deadline.PerTuple}).Draw(t, "timing")))
		require.NoError(t, err)
		server, err := broker.Start(broker.Options{})
		require.NoError(t, err)
		defer server.Close()
		m := &mortals{
			t: t, server: server, program: (*engine.Program)(built), placement: rapid.SliceOfN(rapid.IntRange(0, workers-1), 8, 8).Draw(t, "placement"),
			workers: make([]*engine.Worker, workers), meshes: make([]closing, workers), incarnations: make([]uint64, workers),
		}
		m.launch(0, 1, 2)
		defer func() {
			for i, w := range m.workers {
				w.Close()
				m.meshes[i].Close()
			}
		}()
		flow := func() {
			before := m.ledger().Complete
			require.Eventually(t, func() bool { return m.ledger().Complete > before+20 }, 30*time.Second, ms, "roots are finished again")
		}
		victims := rapid.SliceOfNDistinct(rapid.IntRange(0, workers-1), 1, 2, rapid.ID)
		flow()
		m.kill(victims.Draw(t, "first")...)
		flow()
		stop.Store(true) // the second death falls somewhere in the shutdown
		time.Sleep(time.Duration(rapid.IntRange(0, 1500).Draw(t, "microseconds")) * time.Microsecond)
		m.kill(victims.Draw(t, "second")...)

		for i, w := range m.workers {
			select {
			case <-w.Done():
				require.NoError(t, w.Err())
			case <-time.After(30 * time.Second):
				require.Fail(t, fmt.Sprintf("worker %d never finished: %+v", i, m.ledger()))
			}
		}
		ledger := m.ledger()
		assert.Zero(t, ledger.InFlight())
		assert.Equal(t, ledger.Emitted, ledger.Complete+ledger.Lost)
		for _, r := range results.all() {
			require.LessOrEqual(t, r.Value, int(next.Load()), "nothing counts twice")
		}
		if all := results.all(); len(all) > 0 && m.incarnations[m.placement[7]] == 0 {
			last := all[len(all)-1]
			require.LessOrEqual(t, last.Level, float64(last.Value)/float64(ledger.Emitted)+1e-9, "the level is no higher than the share of roots in the sum")
		}
	})
}

func TestAPausedWorkerAdmitsNothingUntilResumedOrDrained(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{}.start(t, func(b *topology.Builder) {
			topology.AddSink(b, "out", topology.AddSpout(b, "in", paced{count: 1000, every: 10 * ms}.spout).Shuffle(), discard)
		})
		completeAfter := func(paused bool) uint64 {
			r.Pause(paused)
			time.Sleep(105 * ms)
			return r.Snapshot().Ledger.Complete
		}
		assert.EqualValues(t, 11, completeAfter(false))
		assert.EqualValues(t, 11, completeAfter(true))
		assert.EqualValues(t, 32, completeAfter(false))
		assert.EqualValues(t, 32, completeAfter(true))
		r.Drain()
		assert.Greater(t, r.finish().Ledger.Complete, uint64(32))
	})
}
