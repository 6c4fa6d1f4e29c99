package control_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// raced returns the spec: in, race, fast, the named bolt, out.
func raced(t *testing.T, second string, options ...topology.SpoutOption) spec.Spec {
	built, err := topology.Build("job", func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Of(func(*spout.Call[int]) error { return nil }), options...)
		branch := func(name string) func(topology.Stream[int]) topology.Stream[int] {
			return func(in topology.Stream[int]) topology.Stream[int] {
				return topology.AddBolt(b, name, in.Shuffle(), bolt.Map(func(n int) (int, error) { return n, nil }))
			}
		}
		won := topology.Race(b, "race", in, branch("fast"), branch(second))
		topology.AddSink(b, "out", won.Global(), bolt.Of(func(*bolt.SinkCall, int) error { return nil }))
	})
	require.NoError(t, err)
	return (*engine.Program)(built).Spec()
}

func TestAGateFollowsItsInput(t *testing.T) {
	s := raced(t, "slow")
	size, err := control.Resize{Parallelism: map[string]int{"in": 3, "slow": 2}}.Apply(&s)
	require.NoError(t, err)
	assert.Equal(t, control.Size{Workers: 2, Parallelism: []int{3, 3, 1, 2, 1}}, size)
	assert.Equal(t, raced(t, "slow"), s, "the spec itself was changed")

	for want, resize := range map[string]control.Resize{
		`no component "nope"; it has in, race, fast, slow, out`: {Parallelism: map[string]int{"nope": 1}},
		"the race race has a task beside each of in":            {Parallelism: map[string]int{"race": 2}},
		"parallelism is 0":            {Parallelism: map[string]int{"out": 0}},
		"the number of workers is -1": {Workers: -1},
	} {
		_, err := resize.Apply(&s)
		assert.ErrorContains(t, err, want)
	}
}

func TestFingerprintSeesAllButNameAndSize(t *testing.T) {
	s := raced(t, "slow")
	same := raced(t, "slow", topology.Parallelism(4))
	same.Name, same.Workers = "other", 7
	assert.Equal(t, control.Fingerprint(&s), control.Fingerprint(&same))

	for want, other := range map[string]spec.Spec{
		"missing: bolt \"slow\"\n": raced(t, "lazy"),
		"extra: bolt \"lazy\"\n":   raced(t, "lazy"),
		`"guarantee":0.25`:         raced(t, "slow", topology.Guarantee(0.25)),
	} {
		assert.NotEqual(t, control.Fingerprint(&s), control.Fingerprint(&other))
		difference := control.Difference(&s, &other)
		assert.Contains(t, difference, want)
		assert.NotContains(t, difference, "fast")
	}
}

func TestBadProgramsAreRefused(t *testing.T) {
	digest := strings.Repeat("a", 64)
	many := map[string]string{}
	for i := range control.MaxFiles + 1 {
		many[fmt.Sprint(i)] = digest
	}
	for want, spoil := range map[string]func(*control.Program){
		"speaks version 2":            func(p *control.Program) { p.Protocol, p.Binary = 2, "sha3:" },
		`SHA-256 "../sh"`:             func(p *control.Program) { p.Binary = "../sh" },
		`SHA-256 ""`:                  func(p *control.Program) { p.Files = map[string]string{"a": ""} },
		`platform "linux"`:            func(p *control.Program) { p.Platform = "linux" },
		`file's name "../a"`:          func(p *control.Program) { p.Files = map[string]string{"../a": digest} },
		`variable's name "A=B"`:       func(p *control.Program) { p.Env = map[string]string{"A=B": ""} },
		`variable's name "../shadow"`: func(p *control.Program) { p.Secrets = []string{"../shadow"} },
		"NUL":                         func(p *control.Program) { p.Args = []string{"a\x00"} },
		"the limit is 256 KiB":        func(p *control.Program) { p.Args = []string{strings.Repeat("a", control.MaxSettings)} },
		"the limit is 64":             func(p *control.Program) { p.Files = many },
	} {
		s := control.Submission{
			ID: "job", Spec: raced(t, "slow"), Slots: 1,
			Program: &control.Program{Protocol: control.Protocol, Binary: digest, Platform: "linux/amd64"},
		}
		require.NoError(t, s.Validate())
		spoil(s.Program)
		assert.ErrorContains(t, s.Validate(), want)
	}
}
