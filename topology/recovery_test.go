package topology_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/operator"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

type emptyLog struct{}

func (emptyLog) Next(*spout.Call[int]) error                   { return io.EOF }
func (emptyLog) Resume(context.Context, spout.Positions) error { return nil }

// hiddenLog returns a spout whose declared type does not show that it resumes.
func hiddenLog() spout.Spout[int] { return emptyLog{} }

func TestTheDefaultRecoveryFollowsFromTheSpouts(t *testing.T) {
	type options = []topology.SpoutOption
	for name, c := range map[string]struct {
		log      options // nil for no such spout
		shadowed bool
		chosen   topology.RecoveryMode
		want     spec.Recovery
	}{
		"none resumes":                  {},
		"one waits and resumes":         {log: options{}, want: spec.Rewind},
		"it is live":                    {log: options{topology.Live()}},
		"continue is chosen":            {log: options{}, chosen: topology.Continue, want: spec.Continue},
		"at least once, to plain sinks": {log: options{topology.AtLeastOnce()}, chosen: topology.Continue, want: spec.Continue},
		"at least once, to a store":     {log: options{topology.AtLeastOnce()}, shadowed: true, chosen: topology.Continue, want: spec.Rewind},
	} {
		built, err := topology.Build("test", func(b *topology.Builder) {
			in := topology.AddSpout(b, "values", spout.Values(1)).Shuffle()
			if c.log != nil {
				in = topology.Merge(in, topology.AddSpout(b, "log", hiddenLog, c.log...).Shuffle())
			}
			var opts []topology.BoltOption
			if c.shadowed {
				opts = append(opts, topology.Shadowed())
			}
			topology.AddSink(b, "out", in, bolt.Each(func(int) error { return nil }), opts...)
		}, topology.Recovery(c.chosen))
		require.NoError(t, err, name)
		assert.Equal(t, c.want, (*engine.Program)(built).Spec().Recovery, name)
	}
}

type tickingSum struct{ n int }

func (s *tickingSum) Execute(_ *bolt.SinkCall, n int) error { s.n += n; return nil }
func (s *tickingSum) Tick(*bolt.SinkCall) error             { s.n = 0; return nil }

func TestABoltThatGathersForTickAloneIsRefusedWhereverItCouldBeRewound(t *testing.T) {
	job := func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", hiddenLog)
		topology.AddSink(b, "sum", in.Global(), func() bolt.Sink[int] { return new(tickingSum) }, topology.TickEvery(time.Minute))
	}
	_, err := topology.Build("test", job, topology.Recovery(topology.Rewind))
	assert.ErrorContains(t, err, operator.TickProblem)

	built, err := topology.Build("test", job, topology.Workers(1))
	require.NoError(t, err)
	_, err = rig.Start((*engine.Program)(built), rig.Memory(1, nil), func(cfg *engine.Config) { cfg.Store = new(rig.Store) })
	assert.ErrorContains(t, err, operator.TickProblem)

	r, err := rig.Start((*engine.Program)(built), rig.Memory(1, nil), func(*engine.Config) {})
	require.NoError(t, err, "a run that stores nothing never rewinds")
	r.Close()
}
