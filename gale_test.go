package gale

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func TestMain(m *testing.M) {
	if program.IsSelf() {
		Main(stubborn())
	}
	goleak.VerifyTestMain(m)
}

var errCause = errors.New("the cause")

func mustBuild(t testing.TB, build func(*topology.Builder), settings ...topology.Setting) *topology.Topology {
	topo, err := topology.Build("test", build, settings...)
	require.NoError(t, err)
	return topo
}

// runClean is Run, with a check that no file is left.
func runClean(ctx context.Context, t *testing.T, topo *topology.Topology, opts ...Option) (*Report, error) {
	dir := t.TempDir()
	defer func() { assert.Empty(t, filesIn(t, dir)) }()
	return Run(ctx, topo, append(opts, func(o *options) { o.TempDir = dir })...)
}

func filesIn(t *testing.T, dir string) []os.DirEntry {
	files, err := os.ReadDir(dir)
	assert.NoError(t, err)
	return files
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i + 1
	}
	return numbers
}

func endless(c *spout.Call[int]) error {
	c.Emit(1)
	return nil
}

func discard(int) error { return nil }

// adder emits the sum of each epoch.
type adder struct{ sum int }

func (a *adder) Execute(_ *bolt.Call[int], n int) error {
	a.sum += n
	return nil
}

func (a *adder) EndEpoch(c *bolt.Call[int], _ bolt.Epoch) error {
	c.Emit(a.sum)
	a.sum = 0
	return nil
}

// addSum adds up a stream into sum, through three tasks, a shadowed sink and an outbox.
func addSum(b *topology.Builder, numbers topology.Stream[int], sum *int) {
	sums := topology.AddBolt(b, "add", numbers.RoundRobin(), func() *adder { return &adder{} }, topology.Parallelism(3))
	out := topology.AddOutbox(b, "sums", func(n int) { *sum += n })
	topology.AddSink(b, "total", sums.Global(), bolt.Of(func(c *bolt.SinkCall, n int) error {
		return out.Send(c.Context(), n)
	}), topology.Shadowed())
}

func checkSum(t *testing.T, n, workers int, opts ...Option) {
	var sum int
	r, err := runClean(t.Context(), t, mustBuild(t, func(b *topology.Builder) {
		addSum(b, topology.AddSpout(b, "numbers", spout.Values(upTo(n)...)), &sum)
	}, topology.Workers(workers)), opts...)
	if !assert.NoError(t, err) {
		return
	}
	assert.Equal(t, n*(n+1)/2, sum)
	assert.Equal(t, outcome.Ledger{Emitted: uint64(n), Complete: uint64(n)}, r.Outcomes)
	assert.Equal(t, 1.0, r.Level)
	assert.False(t, r.Drained)
	assert.Equal(t, 3, r.Component("add").Tasks)
	assert.Equal(t, r.Component("add").Emitted, r.Released)
	assert.Equal(t, workers > 1, r.NATS.Extended > 0)
}

func TestRunGivesTheAnswer(t *testing.T) {
	for _, workers := range []int{1, 2, 3, 7} { // of seven, some have no task
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) { checkSum(t, 5000, workers) })
	}
	t.Run("over TCP", func(t *testing.T) { checkSum(t, 5000, 2, OverTCP(), Slots(2)) })
}

func TestRunsOverlap(t *testing.T) {
	var runs sync.WaitGroup
	for i := range 6 {
		runs.Go(func() { checkSum(t, 100+i, 2) })
	}
	runs.Wait()
}

func TestDrainFinishesWhatWasEmitted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var sum int
	r, err := runClean(ctx, t, mustBuild(t, func(b *topology.Builder) {
		addSum(b, topology.AddSpout(b, "ones", spout.Of(endless), topology.Parallelism(2)), &sum)
	}), Progress(func(r *Report) {
		if r.Outcomes.Complete > 0 {
			cancel()
		}
	}))
	require.NoError(t, err)
	assert.True(t, r.Drained)
	assert.Positive(t, sum)
	assert.Equal(t, outcome.Ledger{Emitted: uint64(sum), Complete: uint64(sum)}, r.Outcomes)
}

// hooks is a sink whose other methods a test chooses.
type hooks struct {
	open     func(context.Context) error
	endEpoch error
	close    error
}

func (hooks) Execute(*bolt.SinkCall, int) error           { return nil }
func (h hooks) EndEpoch(*bolt.SinkCall, bolt.Epoch) error { return h.endEpoch }
func (h hooks) Close() error                              { return h.close }

func (h hooks) Open(ctx context.Context, _ bolt.Task) error {
	if h.open == nil {
		return nil
	}
	return h.open(ctx)
}

func (h hooks) fedBy(next func(*spout.Call[int]) error) func(*topology.Builder) {
	return func(b *topology.Builder) {
		numbers := topology.AddSpout(b, "numbers", spout.Of(next))
		topology.AddSink(b, "sink", numbers.Shuffle(), func() hooks { return h })
	}
}

func one(c *spout.Call[int]) error {
	c.Emit(1)
	return io.EOF
}

func TestDrainDuringStartUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	opens := 0
	topo := mustBuild(t, hooks{open: func(ctx context.Context) error {
		opens++
		cancel()
		<-ctx.Done()
		return ctx.Err()
	}}.fedBy(endless))
	for range 2 { // the second time, ctx has ended before Run is called
		r, err := runClean(ctx, t, topo)
		require.NoError(t, err)
		assert.True(t, r.Drained)
		assert.Zero(t, r.Outcomes)
		assert.Len(t, r.Components, 2)
		assert.Equal(t, 1, opens)
	}
}

func TestFailureStopsTheRun(t *testing.T) {
	for name, c := range map[string]struct {
		build     func(*topology.Builder)
		component string
	}{
		"open":  {hooks{open: func(context.Context) error { return errCause }}.fedBy(endless), "sink"},
		"close": {hooks{close: errCause}.fedBy(one), "sink"},
		"spout": {hooks{}.fedBy(func(*spout.Call[int]) error { return errCause }), "numbers"},
		"one spout of two": {func(b *topology.Builder) {
			hooks{}.fedBy(endless)(b)
			broken := topology.AddSpout(b, "broken", spout.Of(func(*spout.Call[int]) error { return errCause }))
			topology.AddSink(b, "other", broken.Shuffle(), bolt.Each(discard))
		}, "broken"},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := runClean(t.Context(), t, mustBuild(t, c.build))
			assert.ErrorIs(t, err, errCause)
			assert.ErrorContains(t, err, c.component)
			assert.Nil(t, r)
		})
	}
}

func TestSpoiledWorkIsAnError(t *testing.T) {
	r, err := runClean(t.Context(), t, mustBuild(t, hooks{endEpoch: errCause}.fedBy(one)))
	require.ErrorContains(t, err, `"sink" failed in Tick, EndEpoch, a shadowed write or other work without a root`)
	assert.ErrorContains(t, err, errCause.Error())
	assert.NotErrorIs(t, err, ErrWithheld)
	assert.EqualValues(t, 1, r.Outcomes.Complete)
	assert.Positive(t, r.Component("sink").Spoiled)
}

// halfRejected sums ten numbers, of which a bolt does too little for every other.
func halfRejected(b *topology.Builder, sum *int) {
	numbers := topology.AddSpout(b, "numbers", spout.Values(upTo(10)...), topology.Guarantee(0.9))
	addSum(b, topology.AddBolt(b, "sloppy", numbers.Shuffle(), bolt.Of(func(c *bolt.Call[int], n int) error {
		c.Achieved(float64(n % 2))
		c.Emit(n)
		return nil
	})), sum)
}

func TestWithheldResultComesWithItsReport(t *testing.T) {
	var sum int
	var log strings.Builder
	topo := mustBuild(t, func(b *topology.Builder) { halfRejected(b, &sum) })
	r, err := runClean(t.Context(), t, topo, Logger(slog.New(slog.NewTextHandler(&log, nil))))
	require.ErrorIs(t, err, ErrWithheld)
	assert.ErrorContains(t, err, `for "total" missed the guarantee`)
	assert.Zero(t, sum)
	assert.Equal(t, 0.5, r.Level)
	assert.Positive(t, r.Withheld)
	assert.Equal(t, outcome.Ledger{Rejected: 5}, r.Component("sloppy").Misses)
	assert.Regexp(t, `msg="calls were rejected" supervisor=local-\d .* component=sloppy`, log.String())
}

func TestOutboxKeepsEachSendersOrder(t *testing.T) {
	var got []int
	_, err := runClean(t.Context(), t, mustBuild(t, func(b *topology.Builder) {
		out := topology.AddOutbox(b, "out", func(n int) { got = append(got, n) })
		once := topology.AddSpout(b, "once", spout.Of(one))
		topology.AddSink(b, "send", once.Shuffle(), bolt.Of(func(c *bolt.SinkCall, _ int) (err error) {
			for _, n := range upTo(100) {
				err = errors.Join(err, out.Send(c.Context(), n))
			}
			return err
		}))
	}))
	require.NoError(t, err)
	assert.Equal(t, upTo(100), got)
}

func TestRunRefusesBadInput(t *testing.T) {
	topo := mustBuild(t, hooks{}.fedBy(one))
	_, err := Run(t.Context(), topo, Slots(0))
	assert.EqualError(t, err, "the number of slots is 0; choose from 1 to 4096")
	_, err = Run(t.Context(), nil)
	assert.ErrorContains(t, err, "topology.Build")
	_, err = Run(t.Context(), topo, func(o *options) { o.TempDir = t.TempDir() + "/missing" })
	assert.ErrorIs(t, err, os.ErrNotExist)
	assert.ErrorContains(t, err, "nimbus needs a temporary folder")
}

// BenchmarkStartAndStop times a run of one root.
func BenchmarkStartAndStop(b *testing.B) {
	for _, workers := range []int{1, 2, 3} {
		b.Run(fmt.Sprint("workers=", workers), func(b *testing.B) {
			topo := mustBuild(b, hooks{}.fedBy(one), topology.Workers(workers))
			for b.Loop() {
				_, err := Run(b.Context(), topo)
				require.NoError(b, err)
			}
		})
	}
}
