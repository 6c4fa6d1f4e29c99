package engine_test

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/wire/broker"
	"github.com/gale-stream/gale/internal/wire/broker/client"
	"github.com/gale-stream/gale/internal/wire/link"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// hostReading returns what time.Now gives on a host whose wall clock and monotonic clock read as
// given. Package time has no way to set the two apart, which is what a step of the wall clock does.
func hostReading(t *testing.T, wall time.Time, monotonic time.Duration) time.Time {
	const hasMonotonic, unixFrom1885 = 1 << 63, 2682288000
	forged := struct {
		wall uint64
		ext  int64
		loc  *time.Location
	}{wall: hasMonotonic | uint64(wall.Unix()+unixFrom1885)<<30 | uint64(wall.Nanosecond()), ext: int64(monotonic)}
	reading := *(*time.Time)(unsafe.Pointer(&forged))
	if reading.UnixNano() != wall.UnixNano() {
		t.Error("the layout of time.Time has changed")
	}
	return reading
}

func TestACallWhoseContextTimesOutExpiresThoughTheClockIsSetBack(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var back atomic.Int64
		c := cluster{
			settings: []topology.Setting{topology.Workers(1)},
			tune: func(c *engine.Config) {
				c.HostClock = func() time.Time { return time.Now().Add(-time.Duration(back.Load())) }
			},
		}
		s := c.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", spout.Values(1), topology.Live(), topology.Deadline(50*ms))
			topology.AddSink(b, "ask", in.Shuffle(), bolt.Of(func(c *bolt.SinkCall, _ int) error {
				ctx := c.Context()
				back.Store(int64(ms))
				<-ctx.Done()
				return ctx.Err()
			}), topology.WaitsOnIO(1))
		}).finish()
		assert.Equal(t, outcome.Ledger{Emitted: 1, Expired: 1}, s.Ledger)
	})
}

func TestOutcomesDoNotDependOnHostClocks(t *testing.T) {
	// Number n takes n ms in all, in three workers, and has 50.5.
	outcomes := func(offset func(worker int, since time.Duration) (wall, monotonic time.Duration)) (all []outcome.Outcome) {
		onFakeClock(t, func(t *testing.T) {
			var roots journal[spout.Root[int]]
			began, next := time.Now(), 40
			cluster{
				settings: []topology.Setting{topology.Workers(3)},
				tune: func(c *engine.Config) {
					c.HostClock = func() time.Time {
						wall, monotonic := offset(c.Self, time.Since(began))
						return hostReading(t, time.Now().Add(wall), time.Since(began)+monotonic)
					}
					time.Sleep(500 * ms) // and the workers start that far apart
				},
			}.start(t, func(b *topology.Builder) {
				source := spout.Of(func(c *spout.Call[int]) error {
					if time.Sleep(100 * ms); next == 60 {
						return io.EOF
					}
					c.Emit(next)
					next++
					return nil
				})
				in := topology.AddSpout(b, "in", func() watched { return watched{source(), &roots} }, topology.Live(), topology.Deadline(50*ms+ms/2))
				half := sleeper(func(n int) time.Duration { return time.Duration(n) * ms / 2 })
				topology.AddBolt(b, "second", topology.AddBolt(b, "first", in.Shuffle(), half).Shuffle(), half)
			}).finish()
			for _, r := range roots.all() {
				all = append(all, r.Outcome)
			}
		})
		return all
	}
	want := slices.Concat(slices.Repeat([]outcome.Outcome{outcome.Complete}, 11), slices.Repeat([]outcome.Outcome{outcome.Expired}, 9))
	assert.Equal(t, want, outcomes(func(int, time.Duration) (_, _ time.Duration) { return 0, 0 }))
	assert.Equal(t, want, outcomes(func(worker int, _ time.Duration) (_, _ time.Duration) {
		return time.Duration(worker) * 500 * ms, time.Duration(worker) * 72 * time.Hour
	}), "apart")
	assert.Equal(t, want, outcomes(func(worker int, since time.Duration) (_, _ time.Duration) {
		steps := since / (130 * ms) % 2
		return steps * []time.Duration{time.Hour, -time.Hour, 0}[worker], 0
	}), "stepping by an hour")
}

// pausable is a network whose reader can be stopped.
type pausable struct {
	rig.Network
	gate *sync.RWMutex
}

func (p pausable) Listen(receive func(int, []byte)) error {
	return p.Network.Listen(func(from int, msg []byte) {
		p.gate.RLock()
		defer p.gate.RUnlock()
		receive(from, msg)
	})
}

func TestAPausedReaderAndARestartOfNATSLoseAndRepeatNothing(t *testing.T) {
	const tuples, token = 60_000, "for this test"
	server, err := broker.Start(broker.Options{Listen: "127.0.0.1:0", Token: token})
	require.NoError(t, err)
	defer func() { server.Close() }()

	var reader sync.RWMutex
	networks := func(workers int) (all []rig.Network) {
		for i := range workers {
			data, err := client.Dial(server.URL(), token, "data")
			require.NoError(t, err)
			control, err := client.Dial(server.URL(), token, "control")
			require.NoError(t, err)
			mesh, err := link.Open(link.Config{Data: data, Control: control, Subject: "test", Self: i, Peers: workers})
			require.NoError(t, err)
			all = append(all, closing{mesh, func() { data.Close(); control.Close() }})
		}
		all[1] = pausable{all[1], &reader}
		return all
	}
	var got []int
	var emitted, allowed atomic.Int64
	r := cluster{networks: networks}.start(t, func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Of(func(c *spout.Call[int]) error {
			switch n := emitted.Load(); {
			case n == tuples:
				return io.EOF
			case n < allowed.Load():
				c.Emit(int(emitted.Add(1) - 1))
			default:
				time.Sleep(ms)
			}
			return nil
		}))
		far := topology.AddBolt(b, "far", in.Shuffle(), pass[int]())
		topology.AddSink(b, "back", far.Shuffle(), bolt.Each(func(n int) error { got = append(got, n); return nil }))
	})
	await := func(condition func(outcome.Ledger) bool) {
		require.Eventually(t, func() bool { return condition(r.Snapshot().Ledger) }, time.Minute, ms)
	}
	for third := range uint64(2) {
		allowed.Store(int64(third*20_000 + 10_000))
		await(func(l outcome.Ledger) bool { return l.Complete == uint64(allowed.Load()) })
		reader.Lock()
		allowed.Add(10_000)
		await(func(l outcome.Ledger) bool { return l.InFlight() > 0 })
		if third == 1 {
			address := strings.TrimPrefix(server.URL(), "nats://")
			server.Close()
			reader.Unlock() // what it now sends goes nowhere
			server, err = broker.Start(broker.Options{Listen: address, Token: token})
			require.NoError(t, err)
		} else {
			reader.Unlock()
		}
	}
	allowed.Store(tuples)
	assert.Equal(t, outcome.Ledger{Emitted: tuples, Complete: tuples}, r.finish().Ledger)
	assert.True(t, slices.Equal(numbers(tuples), got), "each once, and in order")
}

// recorder is a network that keeps a copy of what is sent.
type recorder struct {
	rig.Network
	sent *journal[[]byte]
}

func (r recorder) Send(to int, urgent bool, msg []byte) {
	r.sent.add(slices.Clone(msg))
	r.Network.Send(to, urgent, msg)
}

// FuzzReceive gives a worker messages that start as real ones. It may refuse them, but must not crash.
func FuzzReceive(f *testing.F) {
	build := func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values("a", "", "bc"), topology.Deadline(time.Minute))
		check := func(name string) func(topology.Stream[string]) topology.Stream[byte] {
			return func(in topology.Stream[string]) topology.Stream[byte] {
				return topology.AddBolt(b, name, in.Shuffle(), bolt.Map(func(s string) (byte, error) { return s[0], nil }))
			}
		}
		topology.AddSink(b, "out", topology.Race(b, "race", in, check("a"), check("b")).Shuffle(),
			bolt.Each(func(byte) error { return nil }), topology.ShadowedUpTo(1))
		b.Set(topology.Workers(1), topology.Timing(topology.PerTuple), topology.EpochLength(ms))
	}
	var sent journal[[]byte]
	encode := func(c *engine.Config) { c.EncodeAll = true }
	cluster{tune: encode, networks: func(int) []rig.Network { return []rig.Network{recorder{rig.Memory(1, nil)[0], &sent}} }}.start(f, build).finish()
	for _, msg := range sent.all() {
		f.Add(msg)
	}
	f.Fuzz(func(t *testing.T, msg []byte) {
		onFakeClock(t, func(t *testing.T) {
			networks := rig.Memory(1, nil)
			r := cluster{tune: encode, networks: func(int) []rig.Network { return networks }}.start(t, build)
			defer r.Close()
			networks[0].Send(0, true, msg)
			ctx, cancel := context.WithTimeout(t.Context(), 20*ms)
			defer cancel()
			if r.Wait(ctx) != nil && r.Err() != nil {
				assert.ErrorContains(t, r.Err(), "from worker 0")
			}
			assert.LessOrEqual(t, r.Snapshot().Ledger.Settled(), uint64(3), "no root has two outcomes")
		})
	})
}
