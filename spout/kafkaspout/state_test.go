package kafkaspout_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/window"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout/kafkaspout"
	"github.com/gale-stream/gale/topology"
)

// counter keeps the number of its tuples in keyed state, and shows it.
type counter struct {
	state *bolt.State[int, int]
	shown *atomic.Int64
}

func (c counter) Execute(*bolt.SinkCall, int) error {
	c.state.Set(0, c.state.Get(0)+1)
	c.shown.Store(int64(c.state.Get(0)))
	return nil
}

func (r *rig) count(options ...gale.Option) (*localrun.Run, *atomic.Int64) {
	shown := new(atomic.Int64)
	return connectors.Start(r.t, func(b *topology.Builder) {
		in := topology.AddSpout(b, "it", kafkaspout.New(r.config))
		topology.AddStateful(b, "count", in.Global(), func(s *bolt.State[int, int]) counter { return counter{s, shown} })
	}, options...), shown
}

func (r *rig) countToEnd(options ...gale.Option) (int, error) {
	r.config.StopAtEnd = true
	run, shown := r.count(options...)
	err := run.Wait()
	return int(shown.Load()), err
}

func TestEmptyStateDoesNotGoOnFromTheGroupUnlessThatIsChosen(t *testing.T) {
	r := newRig(t, 2)
	r.produce(0, 10)
	r.readToEnd(setup{})
	r.produce(10, 12)
	_, err := r.countToEnd()
	assert.ErrorContains(t, err, `the group "readers" has read numbers/0 up to offset 5: the state of "count" starts empty`)
	assert.Equal(t, 10, r.committed())

	n, err := r.countToEnd(gale.DropState("count"))
	require.NoError(t, err)
	assert.Equal(t, 2, n)

	state := t.TempDir()
	n, err = r.countToEnd(gale.Fresh(), gale.StateIn(state))
	require.NoError(t, err)
	assert.Equal(t, 12, n)

	r.produce(12, 13)
	n, err = r.countToEnd(gale.StateIn(state))
	require.NoError(t, err)
	assert.Equal(t, 13, n)

	r.config.Start = kafkaspout.Newest() // which the group is not past
	r.produce(13, 16)
	n, err = r.countToEnd()
	require.NoError(t, err)
	assert.Equal(t, 3, n)
}

func TestACheckpointFromBeforeTheBrokerAnsweredDoesNotLiftTheRefusal(t *testing.T) {
	inMemory(t, 1, func(t *testing.T, r *rig) {
		r.produce(0, 10)
		r.readToEnd(setup{})
		r.Cut()
		state := t.TempDir()
		run, _ := r.count(gale.StateIn(state))
		run.AwaitLog("cannot be read")
		require.NoError(t, run.Drain())
		r.Mend()
		_, err := r.countToEnd(gale.StateIn(state))
		assert.ErrorContains(t, err, "starts empty")
	})
}

// gated is a shadowed sink whose target is down until it is opened.
type gated struct{ open *atomic.Bool }

func (gated) Execute(*bolt.SinkCall, int) error { return nil }

func (g gated) EndEpoch(*bolt.SinkCall, bolt.Epoch) error {
	if !g.open.Load() {
		return bolt.ErrUnavailable
	}
	return nil
}

func TestNoOffsetIsCommittedForWhatExistsOnlyInMemory(t *testing.T) {
	for name, keep := range map[string]func(*topology.Builder, topology.Stream[int], *atomic.Bool){
		"rows": func(b *topology.Builder, in topology.Stream[int], open *atomic.Bool) {
			topology.AddSink(b, "out", in.Global(), func() gated { return gated{open} }, topology.Shadowed())
		},
		"windows": func(b *topology.Builder, in topology.Stream[int], _ *atomic.Bool) {
			results, _ := window.Collect(b, "windows", window.Global(in), window.TumblingCount(100))
			topology.AddSink(b, "out", results.Global(), bolt.Each(func(window.Result[struct{}, []int]) error { return nil }))
		},
		"state": func(b *topology.Builder, in topology.Stream[int], _ *atomic.Bool) {
			topology.AddStateful(b, "count", in.Global(), func(s *bolt.State[int, int]) counter { return counter{s, new(atomic.Int64)} })
		},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, 1, func(t *testing.T, r *rig) {
				r.produce(0, 10)
				var open atomic.Bool
				run := connectors.Start(t, func(b *topology.Builder) { keep(b, topology.AddSpout(b, "it", kafkaspout.New(r.config)), &open) })
				localrun.Eventually(t, "all was read", func() bool { return run.Connector().Emitted == 10 })
				time.Sleep(2 * time.Second) // 40 epochs, on the fake clock
				assert.Zero(t, r.committed())
				open.Store(true)
				require.NoError(t, run.Drain())
				assert.Equal(t, 10, r.committed())
			})
		})
	}
}

func TestARecordThatDoesNotDecodeIsAFailedRoot(t *testing.T) {
	r := newRig(t, 1)
	r.send(record(0, 0), kgo.StringRecord("{"), record(0, 2), kgo.StringRecord("}"))
	r.config.StopAtEnd = true

	var open atomic.Bool
	open.Store(true)
	err := connectors.Start(t, func(b *topology.Builder) {
		in := topology.AddSpout(b, "it", kafkaspout.New(r.config))
		topology.AddSink(b, "out", in.Global(), func() gated { return gated{&open} }, topology.Shadowed())
	}).Wait()
	require.ErrorIs(t, err, gale.ErrWithheld)
	assert.ErrorContains(t, err, `the record of "it" at offset 1 of numbers/0: failed`)
	assert.LessOrEqual(t, r.committed(), 1)

	r.config.Group = "tolerant"
	report := r.reportAtEnd(setup{})
	assert.Equal(t, outcome.Ledger{Emitted: 4, Complete: 2, Failed: 2}, report.Outcomes)
	assert.Equal(t, 0.5, report.Level)
	assert.Equal(t, 4, r.committed())
}

func TestMarkersDoNotHideThatNothingDecodes(t *testing.T) {
	r := newRig(t, 1)
	r.transact(kgo.StringRecord("<xml/>"))()
	r.config.StopAtEnd = true
	assert.ErrorContains(t, r.read(setup{}).Wait(), "has read 1 record and could decode none")
}

func TestDroppingTheSpoutsPositionsReadsANewTopicIntoTheSameState(t *testing.T) {
	r := newRig(t, 2)
	r.produce(0, 4)
	state := gale.StateIn(t.TempDir())
	_, err := r.countToEnd(state)
	require.NoError(t, err)

	r.remake(6)
	_, err = r.countToEnd(state)
	assert.ErrorContains(t, err, "recreated")
	n, err := r.countToEnd(state, gale.DropState("it"))
	require.NoError(t, err)
	assert.Equal(t, 10, n)

	r.produce(106, 107)
	n, err = r.countToEnd(state)
	require.NoError(t, err)
	assert.Equal(t, 11, n)
}
