package engine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func TestCheckStateNamesBothTypes(t *testing.T) {
	built, err := topology.Build("test", func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values(1))
		topology.AddStateful(b, "seen", in.Global(), func(s *bolt.State[int, int]) sightings { return sightings{s} })
	})
	require.NoError(t, err)
	p := (*engine.Program)(built)
	assert.NoError(t, engine.CheckState[int, int](p, "seen"))
	assert.EqualError(t, engine.CheckState[int, string](p, "seen"), `the state of "seen": it is a map[int]int, not a map[int]string`)
	assert.EqualError(t, engine.CheckState[int, int](p, "in"), `there is no component "in" with keyed state`)
	assert.EqualError(t, engine.CheckState[int, int](p, "none"), `there is no component "none" with keyed state`)
}
