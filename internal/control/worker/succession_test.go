package worker

import (
	"context"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/jsonlsink"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/testing/bubble"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// listener is a spout that only notes whether it listens.
type listener struct{ listens *atomic.Bool }

func (l listener) Listen(context.Context) (func(), error) {
	l.listens.Store(true)
	return func() { l.listens.Store(false) }, nil
}

func (listener) Next(c *spout.Call[int]) error {
	<-c.Context().Done()
	return nil
}

// listening returns a program in which a listener feeds a bolt, and that a sink.
func listening(t *testing.T, listens *atomic.Bool, more func(*topology.Builder, topology.Stream[int]), opts ...topology.BoltOption) *engine.Program {
	topo, err := topology.Build("job", func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", func() listener { return listener{listens} }, topology.Live(), topology.Deadline(time.Second), topology.Movable())
		out := topology.AddBolt(b, "pass", in.Shuffle(), bolt.Map(func(n int) (int, error) { return n, nil }), opts...)
		topology.AddSink(b, "out", out.Global(), discard)
		if more != nil {
			more(b, out)
		}
	}, topology.Workers(1))
	require.NoError(t, err)
	return (*engine.Program)(topo)
}

var discard = bolt.Each(func(int) error { return nil })

func TestGenerationsOverlapOnlyIfNothingIsCarriedOver(t *testing.T) {
	overlaps := func(more func(*topology.Builder, topology.Stream[int]), opts ...topology.BoltOption) bool {
		s := newSuccession(&Config{Assignment: control.Assignment{Program: &control.Program{}}}, listening(t, nil, more, opts...))
		assert.True(t, s.Able && s.Holds)
		return s.Overlaps
	}
	assert.True(t, overlaps(nil, topology.WaitsOnIO(8)))
	assert.True(t, overlaps(nil, topology.Parallelism(2)))
	assert.False(t, overlaps(nil), "the sink gets its tuples in order")
	for carried, more := range map[string]func(*topology.Builder, topology.Stream[int]){
		"epochs": func(b *topology.Builder, s topology.Stream[int]) {
			topology.AddSink(b, "shadowed", s.Global(), discard, topology.Shadowed())
		},
		"state": func(b *topology.Builder, s topology.Stream[int]) {
			topology.AddStateful(b, "keyed", topology.ByKey(s, func(n int) int { return n }), func(*bolt.State[int, int]) bolt.Func[int, bolt.None] { return discard() })
		},
		"a pinned bolt": func(b *topology.Builder, s topology.Stream[int]) {
			sum := 0
			topology.AddSink(b, "sum", s.Global(), bolt.Each(func(n int) error { sum += n; return nil }))
		},
		"a spout that does not listen": func(b *topology.Builder, _ topology.Stream[int]) {
			topology.AddSink(b, "other", topology.AddSpout(b, "values", spout.Values(1)).Shuffle(), discard, topology.Parallelism(2))
		},
	} {
		assert.False(t, overlaps(more, topology.WaitsOnIO(8)), carried)
	}
}

func TestAWorkerThatStandsByTakesEachStepOnlyWhenTold(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		var listens atomic.Bool
		r := startWorkers(t, endless, func(cfg *Config) {
			cfg.Program, cfg.Standby = listening(t, &listens, nil), true
			cfg.Graph, cfg.Parallelism, cfg.Placement = control.Fingerprint(new(cfg.Program.Spec())), []int{1, 1, 1}, make([]int, 3)
		})
		for range 3 {
			assert.Equal(t, control.Opening, r.reports.Next().Phase, "it cannot know yet whether it has caught up")
		}
		r.direct(control.Directive{Revision: 1, From: checkpoint.Record{Epoch: 3}})
		assert.Equal(t, control.Succession{Following: true}, r.reach(control.Opened).Succession)
		assert.False(t, listens.Load())

		r.direct(control.Directive{Revision: 2, From: checkpoint.Record{Epoch: 3}, Listen: true})
		assert.True(t, r.reports.Until(func(report control.Report) bool { return report.Succession.Listening }).Succession.Following)
		assert.True(t, listens.Load())

		r.direct(control.Directive{Revision: 3, From: checkpoint.Record{Epoch: 4}, Final: true})
		r.reports.Until(func(report control.Report) bool { return !report.Succession.Following })
		r.direct(control.Directive{Revision: 4, From: checkpoint.Record{Epoch: 4}, Goal: control.Drain})
		r.reach(control.Done)
		assert.False(t, listens.Load())
		assert.NoError(t, r.stop())
	})
}

// summer is a sink that might save its sum in Close.
type summer struct{ sum int }

func (s *summer) Execute(_ *bolt.Call[bolt.None], n int) error { s.sum += n; return nil }
func (*summer) Close() error                                   { return nil }

func TestAPinnedComponentWithCloseIsExclusive(t *testing.T) {
	newSummer, sum := func() bolt.Sink[int] { return new(summer) }, 0
	for name, c := range map[string]struct {
		sink      func() bolt.Sink[int]
		opts      []topology.BoltOption
		exclusive string
	}{
		"pinned":    {newSummer, nil, "more"},
		"movable":   {newSummer, []topology.BoltOption{topology.Movable()}, ""},
		"a closure": {func() bolt.Sink[int] { return bolt.Each(func(n int) error { sum += n; return nil })() }, nil, ""},
		"built in":  {jsonlsink.New(jsonlsink.Config[int]{Path: filepath.Join(t.TempDir(), "out")}), nil, ""},
	} {
		bubble.Test(t, func(t *testing.T) {
			r := startWorkers(t, endless, func(cfg *Config) {
				cfg.Program = listening(t, new(atomic.Bool), func(b *topology.Builder, s topology.Stream[int]) {
					topology.AddSink(b, "more", s.Global(), c.sink, c.opts...)
				})
				cfg.Graph, cfg.Parallelism, cfg.Placement = control.Fingerprint(new(cfg.Program.Spec())), []int{1, 1, 1, 1}, make([]int, 4)
			})
			assert.Equal(t, control.Succession{Exclusive: c.exclusive}, r.reach(control.Opened).Succession, name)
			assert.NoError(t, r.stop())
		})
	}
}
