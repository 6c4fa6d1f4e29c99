package control_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/priority"
	"github.com/gale-stream/gale/topology"
)

func mappedSpec(t *testing.T) spec.Spec {
	itself := func(s string) string { return s }
	built, err := topology.Build("alerts", func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values("a"))
		topology.Prioritize(in, priority.Words("text", itself, map[string]int{"fire": 10, "drill": -5, "smoke": 1}),
			priority.Field("kind", itself, nil), priority.Func("model", func(string) int { return 0 }))
		topology.AddSink(b, "out", in.Shuffle(), bolt.Each(func(string) error { return nil }))
	})
	require.NoError(t, err)
	return (*engine.Program)(built).Spec()
}

func TestARemapChangesValuesInAnyLetterCaseAndNotTheGraph(t *testing.T) {
	before := mappedSpec(t)
	r := control.Remap{Mapping: "text", Remove: []string{"DRILL"}, Set: map[string]int{"Fire": 20, "gas leak": 100}}
	after, err := r.Apply(before)
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"Fire": 20, "gas leak": 100, "smoke": 1}, after.Components[0].Mappings[0].Values)
	assert.Equal(t, mappedSpec(t), before, "it works on a copy")
	assert.Equal(t, control.Fingerprint(&before), control.Fingerprint(&after))

	again, err := r.Apply(after)
	require.NoError(t, err)
	assert.Equal(t, after, again)

	cleared, err := (&control.Remap{Mapping: "text", Clear: true, Set: map[string]int{"flood": 1}}).Apply(after)
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"flood": 1}, cleared.Components[0].Mappings[0].Values)
}

func TestABadRemapSaysWhy(t *testing.T) {
	for want, r := range map[string]control.Remap{
		"choose one of --spout in --mapping text, --spout in --mapping kind": {},
		"no such mapping":        {Spout: "out"},
		"is a function":          {Mapping: "model", Set: map[string]int{"a": 1}},
		"is blank":               {Mapping: "text", Set: map[string]int{"": 1}},
		"matches the same texts": {Mapping: "text", Set: map[string]int{"a": 1, "A": 2}},
	} {
		_, err := r.Apply(mappedSpec(t))
		assert.ErrorContains(t, err, want)
	}
}
