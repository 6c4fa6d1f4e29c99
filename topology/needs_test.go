package topology_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

type keptInState struct{ sums *bolt.State[int, int] }

func (s keptInState) Execute(_ *bolt.SinkCall, n int) error {
	s.sums.Set(0, s.sums.Get(0)+n)
	return nil
}

type keptInField struct{ sum int }

func (s *keptInField) Execute(_ *bolt.SinkCall, n int) error {
	s.sum += n
	return nil
}

func TestOnlyWhatCannotLoseDataIsMovable(t *testing.T) {
	anchor := func(source []topology.SpoutOption, sink ...topology.BoltOption) string {
		built, err := topology.Build("t", func(b *topology.Builder) {
			in := topology.AddSpout(b, "numbers", spout.Values(1), source...)
			topology.AddStateful(b, "state", in.Global(), func(s *bolt.State[int, int]) keptInState { return keptInState{s} })
			topology.AddSink(b, "field", in.Global(), func() *keptInField { return new(keptInField) }, sink...)
		})
		require.NoError(t, err)
		return new((*engine.Program)(built).Spec()).WhyPinned()
	}
	declared := []topology.SpoutOption{topology.Movable()}
	assert.Contains(t, anchor(nil), "the spout numbers cannot resume")
	assert.Contains(t, anchor(declared), "the sink field may hold memory")
	assert.Empty(t, anchor(declared, topology.Movable()))
}

type keptInClosure struct{ add func(int) }

func (s keptInClosure) Execute(_ *bolt.SinkCall, n int) error {
	s.add(n)
	return nil
}

func TestAFunctionMustBeDeclaredMovable(t *testing.T) {
	sum := 0
	add := func(n int) { sum += n }
	anchor := func(function ...topology.BoltOption) string {
		built, err := topology.Build("t", func(b *topology.Builder) {
			in := topology.AddSpout(b, "numbers", spout.Values(1), topology.Movable())
			topology.AddSink(b, "function", in.Global(), bolt.Each(func(n int) error { add(n); return nil }), function...)
			topology.AddSink(b, "field", in.Global(), func() keptInClosure { return keptInClosure{add} })
		})
		require.NoError(t, err)
		return new((*engine.Program)(built).Spec()).WhyPinned()
	}
	assert.Contains(t, anchor(), "the sink function may hold memory")
	assert.Contains(t, anchor(topology.Movable()), "the sink field may hold memory")
}

type reportsAtTheEnd struct{ sums *bolt.State[int, int] }

func (reportsAtTheEnd) EndEpoch(*bolt.SinkCall, bolt.Epoch) error { return nil }

func (s reportsAtTheEnd) Execute(c *bolt.SinkCall, n int) error { return keptInState(s).Execute(c, n) }

func TestABoltThatEndsEpochsMustBeDeclaredMovable(t *testing.T) {
	built, err := topology.Build("t", func(b *topology.Builder) {
		in := topology.AddSpout(b, "numbers", spout.Values(1), topology.Movable())
		topology.AddStateful(b, "total", in.Global(), func(s *bolt.State[int, int]) reportsAtTheEnd { return reportsAtTheEnd{s} })
	})
	require.NoError(t, err)
	assert.Contains(t, new((*engine.Program)(built).Spec()).WhyPinned(), "take a move for the end of its input")
}

func TestNeedsAreChecked(t *testing.T) {
	_, err := topology.Build("t", func(b *topology.Builder) {
		topology.AddSpout(b, "numbers", spout.Values(1), topology.Requires("a b"), topology.Memory(-1), topology.PinTo("x.y"))
	})
	for _, want := range []string{`the tag "a b"`, "the memory is -1 bytes", `pinned to "x.y"`} {
		assert.ErrorContains(t, err, want)
	}
}
