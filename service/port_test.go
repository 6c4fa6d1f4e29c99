package service_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

const ms = time.Millisecond

// job tells the bolt "work" what to do. It answers with its ID.
type job struct {
	ID      int
	Takes   time.Duration
	Answers int
	Level   float64
	Fails   string
}

func quick(id int) job { return job{ID: id, Answers: 1, Level: 1} }

func slow(takes time.Duration) job { return job{Takes: takes, Answers: 1, Level: 1} }

func work(c *bolt.Call[string], j job) error {
	if j.Takes > 0 {
		select {
		case <-time.After(j.Takes):
		case <-c.Context().Done():
			return c.Context().Err()
		}
	}
	switch j.Fails {
	case "error":
		return errors.New("a secret")
	case "panic":
		panic("a secret")
	}
	for range j.Answers {
		c.Emit(strconv.Itoa(j.ID))
	}
	c.Achieved(j.Level)
	return nil
}

func addJobs(b *topology.Builder, opts ...topology.SpoutOption) *service.Port[job, string] {
	return service.AddPort(b, "jobs", func(in topology.Stream[job]) topology.Stream[string] {
		return topology.AddBolt(b, "work", in.Shuffle(), bolt.Of(work), topology.WaitsOnIO(1000))
	}, opts...)
}

func startJobs(h *topotest.Harness, opts ...topology.SpoutOption) (port *service.Port[job, string]) {
	h.Start(func(b *topology.Builder) { port = addJobs(b, opts...) })
	return port
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func TestEachRequestGetsItsOwnAnswer(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		port := startJobs(h, topology.Parallelism(3))
		var callers sync.WaitGroup
		for id := range 200 {
			callers.Go(func() {
				j := quick(id)
				j.Takes = time.Duration(id%7) * ms
				a, err := port.Ask(within(t, time.Second), j)
				assert.NoError(t, err)
				assert.Equal(t, service.Answer[string]{Value: strconv.Itoa(id), Level: 1, Latency: j.Takes}, a)
			})
		}
		callers.Wait()
		assert.Equal(t, outcome.Ledger{Emitted: 200, Complete: 200}, h.Ledger())
	})
}

func TestAnAnswerAgreesWithTheLedger(t *testing.T) {
	for name, c := range map[string]struct {
		job               job
		outcome           outcome.Outcome
		level             float64
		component, reason string
	}{
		"partial":     {job{Answers: 1, Level: 0.75}, outcome.Partial, 0.75, "", ""},
		"rejected":    {job{Answers: 1, Level: 0.25}, outcome.Rejected, 0, "work", "achieved 0.25"},
		"error":       {job{Fails: "error"}, outcome.Failed, 0, "work", "a secret"},
		"panic":       {job{Fails: "panic"}, outcome.Failed, 0, "work", "panic: a secret"},
		"slow":        {slow(time.Hour), outcome.Expired, 0, "work", "margin"},
		"no answer":   {job{Level: 1}, outcome.Failed, 0, "jobs", "no answer"},
		"two answers": {job{Answers: 2, Level: 1}, outcome.Failed, 0, "jobs", "more than one answer"},
	} {
		t.Run(name, func(t *testing.T) {
			topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
				a, err := startJobs(h, topology.Guarantee(0.5)).Ask(within(t, 100*ms), c.job)
				assert.Equal(t, []any{c.outcome, c.level, c.component}, []any{a.Outcome, a.Level, a.Component})
				assert.Contains(t, a.Reason, c.reason)
				assert.Less(t, a.Latency, 100*ms)
				assert.Equal(t, uint64(1), h.Ledger().Count(c.outcome))
				assert.Equal(t, c.outcome == outcome.Expired, errors.Is(err, context.DeadlineExceeded))
				if c.outcome.Finished() {
					require.NoError(t, err)
					return
				}
				miss, ok := errors.AsType[*service.MissError](err)
				require.True(t, ok, err)
				assert.Equal(t, []any{c.outcome, c.component, a.Reason, ""}, []any{miss.Outcome, miss.Component, miss.Reason, a.Value})
				assert.Equal(t, uint64(1), h.Misses(c.component).Count(c.outcome))
			})
		})
	}
}

func TestWhichDeadlineApplies(t *testing.T) {
	for name, c := range map[string]struct {
		opts           []topology.SpoutOption
		limit, givenUp time.Duration
	}{
		"the caller's":            {nil, 100 * ms, 96 * ms},
		"a short one":             {nil, 10 * ms, 9 * ms},
		"the port's":              {[]topology.SpoutOption{topology.Deadline(50 * ms)}, 0, 46 * ms},
		"the caller's, of both":   {[]topology.SpoutOption{topology.Deadline(50 * ms)}, 200 * ms, 196 * ms},
		"neither":                 {nil, 0, 30*time.Second - 4*ms},
		"too long":                {nil, time.Hour, 30*time.Second - 4*ms},
		"a margin":                {[]topology.SpoutOption{topology.Margin(20 * ms)}, 100 * ms, 80 * ms},
		"shorter than the margin": {[]topology.SpoutOption{topology.Deadline(100 * ms), topology.Margin(20 * ms)}, 10 * ms, 5 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
				port, ctx := startJobs(h, c.opts...), t.Context()
				if c.limit > 0 {
					ctx = within(t, c.limit)
				}
				a, err := port.Ask(ctx, slow(2*time.Hour))
				require.ErrorIs(t, err, context.DeadlineExceeded)
				assert.Equal(t, "work", a.Component)
				assert.Equal(t, c.givenUp, a.Latency)
			})
		})
	}
}

func TestAFallbackAnswersAMiss(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		port := startJobs(h).Fallback(func(missed spout.Root[job]) string {
			if missed.Value.ID == 13 {
				panic("unlucky")
			}
			return fmt.Sprint(missed.Value.ID, " ", missed.Outcome, " ", missed.Component)
		})
		a, err := port.Ask(within(t, 50*ms), job{ID: 7, Takes: time.Hour})
		require.NoError(t, err)
		assert.Equal(t, service.Answer[string]{
			Value: "7 expired work", Outcome: outcome.Expired, Latency: 46 * ms, Component: "work", Reason: a.Reason, Fallback: true,
		}, a)

		a, err = port.Ask(t.Context(), job{ID: 13, Fails: "error"})
		assert.ErrorContains(t, err, "in the fallback: panic: unlucky")
		assert.ErrorAs(t, err, new(*service.MissError))
		assert.False(t, a.Fallback)
	})
}

// watched is a bolt whose calls wait for their contexts to end.
type watched struct{ started, ended chan int }

func newWatched() watched { return watched{make(chan int, 10), make(chan int, 10)} }

func (w watched) execute(c *bolt.Call[int], n int) error {
	w.started <- n
	<-c.Context().Done()
	w.ended <- n
	return c.Context().Err()
}

func (w watched) branch(b *topology.Builder, name string) func(topology.Stream[int]) topology.Stream[int] {
	return func(in topology.Stream[int]) topology.Stream[int] {
		return topology.AddBolt(b, name, in.Shuffle(), bolt.Of(w.execute))
	}
}

func TestCancellingEndsRunningCallsAndSkipsQueuedTuples(t *testing.T) {
	for _, calls := range []int{1, 2} { // a plain bolt, and the branches of a race
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			var port *service.Port[int, int]
			w := newWatched()
			h.Start(func(b *topology.Builder) {
				port = service.AddPort(b, "in", func(in topology.Stream[int]) topology.Stream[int] {
					if calls == 1 {
						return w.branch(b, "wait")(in)
					}
					return topology.Race(b, "race", in, w.branch(b, "left"), w.branch(b, "right"))
				}).Fallback(func(spout.Root[int]) int { return -1 })
			})
			var cancels []context.CancelFunc
			errs := make(chan error)
			for n := range 2 {
				ctx, cancel := context.WithCancel(t.Context())
				cancels = append(cancels, cancel)
				go func() { _, err := port.Ask(ctx, n); errs <- err }()
				h.Advance(ms)
			}
			for _, cancel := range []context.CancelFunc{cancels[1], cancels[0]} {
				cancel()
				err := <-errs
				assert.ErrorIs(t, err, context.Canceled)
				assert.NotErrorIs(t, err, context.DeadlineExceeded)
				assert.EqualError(t, err, "request expired at in: the caller gave up")
				synctest.Wait()
			}
			assert.Len(t, w.started, calls, "the second request was still queued")
			assert.Len(t, w.ended, calls)
			assert.Equal(t, uint64(2), h.Misses("in").Expired)
			h.Drain()
		})
	}
}

func TestAMissCancelsTheRestOfItsWork(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		var port *service.Port[int, int]
		w := newWatched()
		h.Start(func(b *topology.Builder) {
			port = service.AddPort(b, "in", func(in topology.Stream[int]) topology.Stream[int] {
				topology.AddSink(b, "check", in.Shuffle(), bolt.Each(func(int) error { time.Sleep(ms); return errors.New("no") }))
				return w.branch(b, "wait")(in)
			})
		})
		a, _ := port.Ask(t.Context(), 1)
		synctest.Wait()
		assert.Equal(t, "check", a.Component)
		assert.Len(t, w.ended, 1)
	})
}

func TestARequestThatIsOverBeforeItStartsReachesNoBolt(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		var port *service.Port[int, int]
		w := newWatched()
		h.Start(func(b *topology.Builder) { port = service.AddPort(b, "in", w.branch(b, "wait")) })
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		for _, ctx := range []context.Context{cancelled, within(t, 0)} {
			_, err := port.Ask(ctx, 1)
			assert.ErrorIs(t, err, ctx.Err())
		}
		h.Drain()
		assert.Empty(t, w.started)
		assert.Equal(t, outcome.Ledger{Emitted: 2, Expired: 2}, h.Ledger())
		assert.Equal(t, uint64(2), h.Misses("in").Expired)
	})
}

func TestADrainFinishesWhatWasAskedAndRefusesTheRest(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		port := startJobs(h, topology.Parallelism(2))
		var callers sync.WaitGroup
		callers.Go(func() {
			_, err := port.Ask(t.Context(), slow(time.Second))
			assert.NoError(t, err)
		})
		refused := func() {
			a, err := port.Ask(t.Context(), quick(1))
			assert.ErrorIs(t, err, service.ErrUnavailable)
			assert.Zero(t, a.Latency)
		}
		callers.Go(func() { time.Sleep(100 * ms); refused() })
		h.Advance(ms)
		h.Drain()
		callers.Wait()
		refused()
		assert.Equal(t, outcome.Ledger{Emitted: 1, Complete: 1}, h.Ledger())
	})
}
