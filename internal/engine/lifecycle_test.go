package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

// diarist records every call that it gets.
type diarist struct {
	calls             *journal[string]
	openErr, closeErr error
}

func (d diarist) note(err error, format string, args ...any) error {
	d.calls.add(fmt.Sprintf(format, args...))
	return err
}

func (d diarist) Open(_ context.Context, t bolt.Task) error {
	return d.note(d.openErr, "open %s %d/%d", t.Component, t.Index, t.Count)
}
func (d diarist) Execute(_ *bolt.SinkCall, n int) error { return d.note(nil, "execute %d", n) }
func (d diarist) Tick(*bolt.SinkCall) error             { return d.note(nil, "tick") }
func (d diarist) EndEpoch(_ *bolt.SinkCall, e bolt.Epoch) error {
	return d.note(nil, "end {%d %v}", e.Number, e.Last)
}
func (d diarist) Close() error { return d.note(d.closeErr, "close") }

func (d diarist) add(b *topology.Builder, name string, in stream) {
	topology.AddSink(b, name, in.Global(), func() diarist { return d }, topology.TickEvery(700*ms))
}

func TestTheLifeOfABolt(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, d := topotest.NewFeed[int](h), diarist{calls: new(journal[string])}
		h.Start(func(b *topology.Builder) { d.add(b, "diary", topology.AddSpout(b, "in", feed.Spout)) })
		feed.Send(1)
		h.Advance(2050 * ms)
		feed.Send(2)
		h.Drain()
		assert.Equal(t, []string{
			"open diary 0/1", "execute 1", "tick", "end {1 false}", "tick", "end {2 false}",
			"execute 2", "tick", "end {3 true}", "close",
		}, d.calls.all())
	})
}

func TestAFailureStopsTheTopologyAndClosesWhatWasOpen(t *testing.T) {
	broken := errors.New("broken")
	fails := func(t *testing.T, source spout.Func[int], d diarist) error {
		witness := diarist{calls: new(journal[string])}
		d.calls = new(journal[string])
		built, err := topology.Build("test", func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", spout.Of(source))
			witness.add(b, "witness", in)
			d.add(b, "suspect", in)
		}, topology.Workers(1))
		require.NoError(t, err)
		r, err := rig.Start((*engine.Program)(built), rig.Memory(1, nil), func(*engine.Config) {})
		if err == nil {
			err = r.Wait(t.Context())
			r.Close()
		}
		calls := witness.calls.all()
		assert.Equal(t, "close", calls[len(calls)-1])
		return err
	}
	empty := func(*spout.Call[int]) error { return io.EOF }
	assert.EqualError(t, fails(t, empty, diarist{openErr: broken}), "opening suspect: broken")
	assert.EqualError(t, fails(t, empty, diarist{closeErr: broken}), "closing suspect: broken")
	assert.ErrorIs(t, fails(t, func(*spout.Call[int]) error { return broken }, diarist{}), broken)
	assert.ErrorContains(t, fails(t, func(*spout.Call[int]) error { panic("oops") }, diarist{}), "in: panic: oops")
	assert.EqualError(t, fails(t, func(*spout.Call[int]) error { return fmt.Errorf("reading: %w", io.EOF) }, diarist{}), "in: reading: EOF")
}

// The fake clock stands still while any goroutine runs, so tasks that kept waking would hang this test.
func TestTheTasksOfAFailedWorkerRest(t *testing.T) {
	broken := errors.New("broken")
	onFakeClock(t, func(t *testing.T) {
		d := diarist{calls: new(journal[string])}
		r := cluster{settings: []topology.Setting{topology.Workers(1)}}.start(t, func(b *topology.Builder) {
			d.add(b, "diary", topology.AddSpout(b, "in", spout.Of(func(*spout.Call[int]) error {
				time.Sleep(800 * ms)
				return broken
			})))
		})
		defer r.Close()
		time.Sleep(time.Minute)
		assert.ErrorIs(t, r.Wait(t.Context()), broken)
		assert.Equal(t, []string{"open diary 0/1", "tick"}, d.calls.all())
	})
}

// buffering is a sink that writes only when it is closed. A tuple is how long its call takes.
type buffering struct {
	held    int64
	closing time.Duration
	written *atomic.Int64
}

func (s *buffering) Execute(_ *bolt.SinkCall, d time.Duration) error {
	time.Sleep(d)
	s.held++
	return nil
}

func (s *buffering) Close() error {
	time.Sleep(s.closing)
	s.written.Add(s.held)
	return nil
}

func TestCodeThatMisbehavesStopsTheTopologyWithItsName(t *testing.T) {
	exit := func(int) bool { runtime.Goexit(); return true }
	one := func(b *topology.Builder) stream { return topology.AddSpout(b, "in", spout.Values(1)) }
	for want, build := range map[string]func(*topology.Builder){
		"next: it called runtime.Goexit": func(b *topology.Builder) {
			topology.AddSpout(b, "next", spout.Of(func(*spout.Call[int]) error { exit(0); return nil }))
		},
		"in: it called runtime.Goexit":      func(b *topology.Builder) { topology.AddSink(b, "out", topology.ByKey(one(b), exit), discard) },
		"execute: it called runtime.Goexit": func(b *topology.Builder) { topology.AddBolt(b, "execute", one(b).Shuffle(), bolt.Filter(exit)) },
		"opening out: its constructor returned nil": func(b *topology.Builder) {
			topology.AddSink(b, "out", one(b).Shuffle(), func() bolt.Sink[int] { return nil })
		},
		"closing out: a call hung": func(b *topology.Builder) {
			topology.AddSink(b, "out", topology.AddSpout(b, "in", spout.Values(ms)).Shuffle(), func() *buffering {
				return &buffering{closing: time.Minute, written: new(atomic.Int64)}
			})
		},
	} {
		onFakeClock(t, func(t *testing.T) {
			built, err := topology.Build("test", build, topology.Workers(1))
			require.NoError(t, err)
			r, err := rig.Start((*engine.Program)(built), rig.Memory(1, nil), func(*engine.Config) {})
			if err == nil {
				err = r.Wait(t.Context())
				r.Close()
			}
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestASlowCallDoesNotCostABoltWhatItHolds(t *testing.T) {
	for hangAfter, spoiled := range map[time.Duration]uint64{time.Minute: 0, time.Second: 1} {
		var written atomic.Int64
		onFakeClock(t, func(t *testing.T) {
			r := cluster{}.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", spout.Values(0, 0, 0, 5*time.Second), topology.Live(), topology.Deadline(100*ms))
				topology.AddSink(b, "out", in.Shuffle(), func() *buffering { return &buffering{written: &written} }, topology.HangAfter(hangAfter))
			})
			r.finish()
			assert.Equal(t, spoiled, r.component("out").Spoiled, "a bolt that is given up might never be closed")
		})
		assert.EqualValues(t, 4, written.Load(), "but it is, if its call returns")
	}
}

// flood emits for as long as it is asked to.
func flood(emitted *atomic.Uint64) func() spout.Func[int] {
	return spout.Of(func(c *spout.Call[int]) error {
		c.Emit(int(emitted.Add(1)))
		return nil
	})
}

// metronome is a slow sink that notes when it ticks and when epochs end.
type metronome struct{ ticks, ends *journal[time.Time] }

func (metronome) Execute(*bolt.SinkCall, int) error {
	time.Sleep(2 * ms)
	return nil
}

func (m metronome) Tick(*bolt.SinkCall) error {
	if m.ticks.add(time.Now()); len(m.ticks.all()) == 20 {
		time.Sleep(time.Second)
	}
	return nil
}

func (m metronome) EndEpoch(*bolt.SinkCall, bolt.Epoch) error {
	m.ends.add(time.Now())
	return nil
}

func TestTicksEpochsAndShutdownStayTimelyBehindAFullQueue(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var emitted atomic.Uint64
		m := metronome{new(journal[time.Time]), new(journal[time.Time])}
		began := time.Now()
		r := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", flood(&emitted), topology.Deadline(200*ms))
			topology.AddSink(b, "slow", in.Shuffle(), func() metronome { return m }, topology.TickEvery(100*ms))
		})
		time.Sleep(6500 * ms)
		r.Drain()
		s := r.finish()

		assert.Less(t, time.Since(began), 6800*ms, "shutdown")
		assert.Equal(t, emitted.Load(), s.Ledger.Complete+s.Ledger.Late, "a drain loses nothing")
		assert.Greater(t, s.Ledger.Complete, uint64(2600), "the bolt was kept busy")
		ticks := m.ticks.all()
		assert.InDelta(t, 56, len(ticks), 2)
		for i := 1; i < len(ticks)-1; i++ {
			if gap := ticks[i].Sub(ticks[i-1]); i != 20 { // the long tick
				assert.InDelta(t, 100*ms, gap, float64(3*ms), "tick %d neither lags nor piles up", i)
			}
		}
		require.Len(t, m.ends.all(), 7)
		for _, i := range []int{0, 3, 4, 5} {
			assert.Less(t, m.ends.all()[i].Sub(began)-time.Duration(i+1)*time.Second, 200*ms, "epoch %d", i+1)
		}
	})
}

func TestADrainLeavesASpoutThatNeverReturns(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		began := time.Now()
		h.Start(func(b *topology.Builder) {
			in := topology.AddSpout(b, "deaf", spout.Of(func(c *spout.Call[int]) error {
				if time.Since(began) > 0 {
					time.Sleep(time.Minute)
				}
				c.Emit(1)
				time.Sleep(ms)
				return nil
			}))
			topology.AddSink(b, "out", in.Shuffle(), discard)
		})
		h.Advance(time.Second)
		h.Drain()
		assert.Less(t, time.Since(began), 3*time.Second)
		assert.Equal(t, outcome.Ledger{Emitted: 1, Complete: 1}, h.Ledger())
	})
}

func TestWhatASpoutThatIsLeftBehindHadEmittedIsNotPassedOver(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{}.start(t, func(b *topology.Builder) {
			topology.AddSpout(b, "deaf", spout.Of(func(c *spout.Call[int]) error {
				c.Emit(1)
				time.Sleep(time.Minute)
				return nil
			}))
		})
		time.Sleep(ms)
		r.Drain()
		assert.True(t, r.finish().Tally.Uncounted)
	})
}

func TestAnIOBoltRunsItsLimitOfCallsAndHoldsNoExecutor(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var running atomic.Int64
		var seen journal[int64]
		began := time.Now()
		s := cluster{settings: []topology.Setting{topology.Workers(1)}}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", spout.Values(numbers(200)...), topology.Live())
			topology.AddSink(b, "io", in.Shuffle(), bolt.Each(func(int) error {
				seen.add(running.Add(1))
				defer running.Add(-1)
				time.Sleep(5 * ms)
				return nil
			}), topology.WaitsOnIO(20))
		}).finish()
		assert.EqualValues(t, 200, s.Ledger.Complete)
		assert.EqualValues(t, 20, slices.Max(seen.all()))
		assert.Equal(t, 50*ms, time.Since(began))
	})
}

func TestRetries(t *testing.T) {
	// Number n fails n times.
	flaky := func(tries *journal[time.Time]) func() bolt.Func[int, int] {
		return bolt.Map(func(n int) (int, error) {
			if tries.add(time.Now()); len(tries.all()) <= n {
				return -1, fmt.Errorf("try %d", len(tries.all()))
			}
			return n, nil
		})
	}
	live := []topology.SpoutOption{topology.Live(), topology.Deadline(50 * ms)}
	for name, c := range map[string]struct {
		failures int
		source   []topology.SpoutOption
		at       []time.Duration
		err      string
	}{
		"until it works":     {2, nil, []time.Duration{0, 10 * ms, 30 * ms}, ""},
		"bounded":            {9, nil, []time.Duration{0, 10 * ms, 30 * ms, 70 * ms}, "try 4"},
		"while time remains": {9, live, []time.Duration{0, 10 * ms, 30 * ms}, "try 3"},
	} {
		t.Run(name, func(t *testing.T) {
			topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
				var tries journal[time.Time]
				feed, tap := topotest.Bolt(h, flaky(&tries), c.source, topology.Retry(3, 10*ms))
				began := time.Now()
				feed.Send(c.failures)
				h.Drain()
				var at []time.Duration
				for _, try := range tries.all() {
					at = append(at, try.Sub(began))
				}
				assert.Equal(t, c.at, at)
				require.Len(t, feed.Roots(), 1)
				assert.Equal(t, c.err, feed.Roots()[0].Error)
				assert.NotContains(t, tap.Values(), -1)
				assert.Equal(t, c.err == "", len(tap.Values()) == 1)
			})
		})
	}
}

func TestAWorkerThatHasNotOpenedIsAtItsFirstEpoch(t *testing.T) {
	built, err := topology.Build("test", func(b *topology.Builder) {
		topology.AddSink(b, "out", topology.AddSpout(b, "in", spout.Values(1)).Shuffle(), discard)
	}, topology.Workers(1))
	require.NoError(t, err)
	w, err := engine.New(engine.Config{Program: (*engine.Program)(built), Placement: []int{0, 0}})
	require.NoError(t, err)
	defer w.Close()

	tasks := w.Progress().Tasks
	require.Len(t, tasks, 2)
	assert.Equal(t, []uint64{1, 1}, []uint64{tasks[0].Epoch, tasks[1].Epoch})
}
