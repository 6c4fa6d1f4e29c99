package gale

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// relay passes what it is sent on in to out.
type relay struct{ in, out chan int }

func newRelay() relay { return relay{make(chan int), make(chan int, 100)} }

func (r relay) build(b *topology.Builder) {
	numbers := topology.AddSpout(b, "numbers", spout.Chan(r.in))
	topology.AddSink(b, "sink", numbers.Shuffle(), bolt.Each(func(n int) error { r.out <- n; return nil }))
}

func (r relay) pass(n int) int {
	r.in <- n
	return <-r.out
}

// start starts a topology that has ended when the test has.
func start(t *testing.T, name string, build func(*topology.Builder)) *Handle {
	topo, err := topology.Build(name, build)
	require.NoError(t, err)
	h, err := Start(t.Context(), topo)
	require.NoError(t, err)
	t.Cleanup(func() { <-h.Done() })
	return h
}

func TestAHandleReportsWhileItRunsAndDrains(t *testing.T) {
	r := newRelay()
	h := start(t, "relay", r.build)
	assert.Equal(t, 7, r.pass(7))
	require.Eventually(t, func() bool { return h.Report().Outcomes.Complete == 1 }, time.Minute, 10*time.Millisecond)
	select {
	case <-h.Done():
		require.Fail(t, "the run has ended by itself")
	default:
	}

	r.pass(8)
	h.Drain()
	report, err := h.Wait()
	require.NoError(t, err)
	assert.True(t, report.Drained)
	assert.EqualValues(t, 2, report.Outcomes.Complete)
	assert.Equal(t, report, h.Report())
}

func TestStartReturnsOnceTheTasksAreOpen(t *testing.T) {
	opened := false
	start(t, "slow", hooks{open: func(context.Context) error { opened = true; return nil }}.fedBy(one))
	assert.True(t, opened)
}

func TestStartReturnsWhatKeptTheTopologyFromStarting(t *testing.T) {
	h, err := Start(t.Context(), mustBuild(t, hooks{open: func(context.Context) error { return errCause }}.fedBy(endless)))
	assert.ErrorIs(t, err, errCause)
	assert.Nil(t, h)

	ctx, cancel := context.WithCancelCause(t.Context())
	topo := mustBuild(t, hooks{open: func(ctx context.Context) error {
		cancel(errCause)
		<-ctx.Done()
		return nil
	}}.fedBy(endless))
	for range 2 { // the second time, ctx has ended before Start is called
		_, err = Start(ctx, topo)
		assert.ErrorIs(t, err, errCause)
	}

	_, err = Start(t.Context(), nil)
	assert.ErrorContains(t, err, "topology.Build")
}

func TestAFailureAfterTheStartIsTheErrorOfWait(t *testing.T) {
	h := start(t, "broken", hooks{}.fedBy(func(*spout.Call[int]) error { return errCause }))
	report, err := h.Wait()
	assert.ErrorIs(t, err, errCause)
	assert.Nil(t, report)
	assert.Len(t, h.Report().Components, 2)
}

// completed returns the complete roots of each topology in a registry.
func completed(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	families, err := registry.Gather()
	require.NoError(t, err)
	roots := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if labels := m.GetLabel(); family.GetName() == "gale_roots_total" && labels[0].GetValue() == "complete" {
				roots[labels[1].GetValue()] = m.GetCounter().GetValue()
			}
		}
	}
	return roots
}

func TestRunsShareARegistry(t *testing.T) {
	r := newRelay()
	running, ended := start(t, "running", r.build), start(t, "ended", hooks{}.fedBy(one))
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(running.Collector(), ended.Collector())
	r.pass(1)
	r.pass(2)
	<-ended.Done()
	require.Eventually(t, func() bool { return running.Report().Outcomes.Complete == 2 }, time.Minute, 10*time.Millisecond)
	assert.Equal(t, map[string]float64{"running": 2, "ended": 1}, completed(t, registry))

	again := start(t, "ended", newRelay().build)
	require.Error(t, registry.Register(again.Collector()))
	require.True(t, registry.Unregister(ended.Collector()))
	require.NoError(t, registry.Register(again.Collector()))
	assert.Equal(t, map[string]float64{"running": 2, "ended": 0}, completed(t, registry))
}

func TestAnInterruptLeavesTheTopologyRunningUntilServeReturns(t *testing.T) {
	r := newRelay()
	ctx, interrupt := context.WithCancel(t.Context())
	app := appOf(r.build)
	app.Serve = func(ctx context.Context, run *Handle) error {
		interrupt()
		<-ctx.Done()
		assert.False(t, run.Report().Drained)
		assert.Equal(t, 7, r.pass(7))
		return ctx.Err()
	}
	var stdout, stderr strings.Builder
	assert.Equal(t, exit.Done, app.Run(ctx, nil, &stdout, &stderr))
	assert.Contains(t, stdout.String(), "drained before the input ended")
	assert.Empty(t, stderr.String())
}

func TestServeAndItsTopologyEndTogether(t *testing.T) {
	app := appOf(newRelay().build)
	app.Serve = func(context.Context, *Handle) error { return errors.New("the port is taken") }
	got := call(app)
	assert.Equal(t, exit.Error, got.status)
	assert.Equal(t, "demo: the port is taken\n", got.stderr)

	serving := make(chan struct{})
	app = appOf(hooks{}.fedBy(func(*spout.Call[int]) error { <-serving; return errCause }))
	app.Serve = func(ctx context.Context, run *Handle) error {
		close(serving)
		<-ctx.Done()
		_, err := run.Wait()
		assert.ErrorIs(t, err, errCause)
		return nil
	}
	assert.Contains(t, call(app).stderr, errCause.Error())

	app = appOf(hooks{open: func(context.Context) error { return errCause }}.fedBy(one))
	app.Serve = func(context.Context, *Handle) error { return errors.New("served") }
	assert.NotContains(t, call(app).stderr, "served")
}
