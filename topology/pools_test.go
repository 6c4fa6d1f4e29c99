package topology_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/priority"
	"github.com/gale-stream/gale/topology"
)

func smallApplication(b *topology.Builder) {
	topology.AddOutbox(b, "results", func(int) {})
	topology.AddSink(b, "out", topology.AddSpout(b, "in", spout.Values(1)).Shuffle(), bolt.Each(func(int) error { return nil }))
}

func TestOneFunctionBuildsSeveralApplications(t *testing.T) {
	built, err := topology.Build("pool", func(b *topology.Builder) {
		topology.AddApplication(b, "a", smallApplication)
		topology.AddApplication(b, "b", smallApplication, topology.Weight(2))
	})
	require.NoError(t, err)
	s := (*engine.Program)(built).Spec()
	assert.Equal(t, "b.in", s.Components[s.Index("b.out")].Inputs[0].From)
	assert.Equal(t, 2.0, s.Applications[1].Weight)
}

func TestFaultsOfPoolsAndPrioritiesAreNamed(t *testing.T) {
	one := priority.Func("one", func(int) int { return 1 })
	numbers := func(b *topology.Builder) topology.Stream[int] {
		return topology.AddSpout(b, "numbers", spout.Values(1))
	}
	for want, build := range map[string]func(*topology.Builder){
		`"numbers": it is in none of the pool's applications`: func(b *topology.Builder) {
			numbers(b)
			topology.AddApplication(b, "a", smallApplication)
		},
		`"b.out": it reads "a.numbers", which is in another application`: func(b *topology.Builder) {
			var in topology.Stream[int]
			topology.AddApplication(b, "a", func(b *topology.Builder) { in = numbers(b) })
			topology.AddApplication(b, "b", func(b *topology.Builder) {
				topology.AddSink(b, "out", in.Shuffle(), bolt.Each(func(int) error { return nil }))
			})
		},
		"an application is inside another": func(b *topology.Builder) {
			topology.AddApplication(b, "a", func(b *topology.Builder) { topology.AddApplication(b, "b", smallApplication) })
		},
		"its weight is NaN": func(b *topology.Builder) {
			topology.AddApplication(b, "a", smallApplication, topology.Weight(math.NaN()))
		},
		"the application has no spout":     func(b *topology.Builder) { topology.AddApplication(b, "a", func(*topology.Builder) {}) },
		`the policy is "lifo"`:             func(b *topology.Builder) { b.Set(topology.Policy("lifo")) },
		"the ageing is not positive":       func(b *topology.Builder) { b.Set(topology.Ageing(0)) },
		`two mappings are named "one"`:     func(b *topology.Builder) { topology.Prioritize(numbers(b), one, one) },
		"function of the mapping f is nil": func(b *topology.Builder) { topology.Prioritize(numbers(b), priority.Func[int]("f", nil)) },
		"only the tuples that a spout emits": func(b *topology.Builder) {
			topology.Prioritize(topology.AddBolt(b, "pass", numbers(b).Shuffle(), bolt.Filter(func(int) bool { return true })), one)
		},
	} {
		_, err := topology.Build("test", build)
		assert.ErrorContains(t, err, want)
	}
}
