package topology_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/spec"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

type stream = topology.Stream[int]

var (
	pass    = bolt.Filter(func(int) bool { return true })
	discard = bolt.Each(func(int) error { return nil })
)

type sink struct{}

func (sink) Execute(*bolt.SinkCall, int) error { return nil }

type (
	ticker     struct{ sink }
	ender      struct{ sink }
	wrongOpen  struct{ sink }
	halfByHand struct{ sink }
)

func (ticker) Tick(*bolt.SinkCall) error                { return nil }
func (ender) EndEpoch(*bolt.SinkCall, bolt.Epoch) error { return nil }
func (wrongOpen) Open() error                           { return nil }
func (*halfByHand) Close() error                        { return nil }

func zero[T any]() (v T) { return v }

func same(in stream) stream { return in }

func TestBuildReportsEveryFaultAtOnce(t *testing.T) {
	type hidden struct{ secret int }
	var foreign stream
	_, err := topology.Build("other", func(b *topology.Builder) { foreign = topology.AddSpout(b, "in", spout.Values(1)) })
	require.NoError(t, err)

	_, err = topology.Build("a.b", func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values(1))
		topology.AddSpout(b, "percent", spout.Values(1), topology.Guarantee(95))
		topology.AddSpout(b, "margin", spout.Values(1), topology.Deadline(time.Second), topology.Margin(time.Millisecond))
		topology.AddSpout(b, "hidden", spout.Values(hidden{secret: 1}))
		topology.AddSink(b, "in", in.Shuffle(), discard)
		topology.AddSink(b, "two words", in.Shuffle(), discard)
		topology.AddSink(b, "no-tasks", in.Shuffle(), discard, topology.Parallelism(0))
		topology.AddSink(b, "no-calls", in.Shuffle(), discard, topology.WaitsOnIO(0))
		topology.AddSink(b, "no-input", topology.Merge[int](), discard)
		topology.AddSink(b, "twice", topology.Merge(in.Shuffle(), in.All()), discard)
		topology.AddSink(b, "foreign", topology.Merge(in.Shuffle(), foreign.Shuffle()), discard)
		topology.AddSink(b, "pointer-key", topology.ByKey(in, func(n int) *int { return &n }), discard)
		topology.AddSink(b, "direct", in.Direct(), discard)
		topology.AddSink(b, "nil", in.Shuffle(), (func() sink)(nil))
		topology.AddSink(b, "no-period", in.Shuffle(), zero[ticker])
		topology.AddSink(b, "no-tick", in.Shuffle(), zero[sink], topology.TickEvery(time.Second))
		topology.AddSink(b, "wrong-open", in.Shuffle(), zero[wrongOpen])
		topology.AddSink(b, "by-value", in.Shuffle(), zero[halfByHand])
		topology.AddBolt(b, "shadowed", in.Shuffle(), pass, topology.Shadowed())
		topology.Missed(topology.AddBolt(b, "not-a-spout", in.Shuffle(), pass))
		outputs := topology.AddBolt(b, "outputs", in.Shuffle(), pass)
		topology.Output(outputs, bolt.Output[int]("side"))
		topology.Output(outputs, bolt.Output[string]("side"))
		topology.AddSpout(b, "no-resume", spout.Values(1), topology.AtLeastOnce())
		topology.AddSink(b, "batch", in.Shuffle(), func() *batcher { return new(batcher) }, topology.WaitsOnIO(8))
		b.Refuse("composite", "it has no parts", "give it some")
		topology.Race(b, "alone", in, same)

		var leaked stream
		topology.Race(b, "race", in, same, func(forked stream) stream {
			topology.AddSink(b, "racing-sink", forked.Shuffle(), discard)
			topology.AddBolt(b, "reaches-out", in.Shuffle(), pass)
			leaked = topology.AddBolt(b, "inside", forked.Shuffle(), pass)
			return leaked
		})
		topology.AddSink(b, "reaches-in", leaked.Shuffle(), discard)
		topology.Join(b, "join", in, same, func(forked stream) stream {
			topology.AddSink(b, "aggregates", forked.Shuffle(), zero[ender])
			topology.AddSink(b, "shadow-inside", forked.Shuffle(), discard, topology.Shadowed())
			return in
		})
	}, topology.Workers(0))

	var faults topology.Faults
	require.ErrorAs(t, err, &faults)
	got, byKind := map[string]string{}, map[topology.FaultKind][]string{}
	for _, f := range faults {
		assert.NotEmpty(t, f.Remedy, "%v", f)
		got[f.Component] += f.Problem + "; " + f.Remedy + "\n"
		byKind[f.Kind] = append(byKind[f.Kind], f.Component)
	}
	assert.Equal(t, map[topology.FaultKind][]string{
		topology.InvalidName:   {"", "two words"},
		topology.DuplicateName: {"in"},
		topology.InvalidValue:  {"", "percent", "no-tasks", "no-calls", "alone"},
		topology.InvalidOption: {"margin", "shadowed"},
		topology.InvalidWiring: {"no-input", "twice", "direct", "foreign", "not-a-spout"},
		topology.InvalidBranch: {"racing-sink", "reaches-out", "reaches-in", "shadow-inside", "join", "aggregates"},
		topology.InvalidType:   {"hidden", "pointer-key", "outputs"},
		topology.InvalidMethod: {"no-period", "no-tick", "wrong-open", "by-value"},
		topology.NilFunction:   {"nil"},
		topology.Unrecoverable: {"no-resume"},
		topology.Refused:       {"batch", "composite"},
	}, byKind)
	want := map[string]string{
		"": `"a.b" is not allowed(?s:.*)number of workers is 0`, "percent": "guarantee is 95; give a fraction", "margin": "only a live spout",
		"hidden": "secret", "in": "two components", "two words": "not allowed", "no-tasks": "parallelism is 0", "no-calls": "calls at once",
		"no-input": "no input", "twice": `reads "in" twice`, "foreign": "this builder", "pointer-key": "pointer", "direct": "use Custom",
		"nil": "constructor is nil", "no-period": "add TickEvery", "no-tick": "no Tick method", "wrong-open": "bolt.Opener",
		"by-value": "need a pointer", "shadowed": "only a sink", "not-a-spout": "no missed roots", "outputs": "different types",
		"alone": "branches is 1", "racing-sink": "after the race", "reaches-out": "border of a branch", "reaches-in": "border of a branch",
		"aggregates": "has EndEpoch inside", "shadow-inside": "after the join", "join": "border of a branch",
		"no-resume": "Resume method", "batch": "refuses WaitsOnIO", "composite": "no parts",
	}
	assert.Len(t, got, len(want), err.Error())
	for component, pattern := range want {
		assert.Regexp(t, pattern, got[component], component)
	}
}

func nested(t require.TestingT) spec.Spec {
	built, err := topology.Build("nested", func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values(1), topology.Parallelism(2), topology.Deadline(time.Second))
		raced := topology.Race(b, "outer", in, same, func(in stream) stream {
			return topology.Race(b, "inner", topology.AddBolt(b, "pass", in.Shuffle(), pass), same, same)
		})
		topology.AddSink(b, "out", raced.Global(), discard, topology.Shadowed())
		b.Set(topology.Workers(5), topology.EpochLength(time.Minute))
	}, topology.Workers(3))
	require.NoError(t, err)
	return (*engine.Program)(built).Spec()
}

func TestTheSpecIsPlainData(t *testing.T) {
	s := nested(t)
	assert.Equal(t, 3, s.Workers, "Build's settings win")
	assert.Equal(t, time.Minute, s.Epoch)
	text, err := json.Marshal(s)
	require.NoError(t, err)
	var read spec.Spec
	require.NoError(t, json.Unmarshal(text, &read))
	assert.Equal(t, s, read)
}

// Nimbus takes specs from the network, so what passes validation must be safe to lay out.
func TestAValidSpecCanBeLaidOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := nested(t)
		names := rapid.SampledFrom([]string{"", "in", "outer", "inner", "pass", "out"})
		c := &s.Components[rapid.IntRange(0, len(s.Components)-1).Draw(t, "component")]
		input := spec.Input{
			From: names.Draw(t, "from"), Output: rapid.SampledFrom([]string{"", spec.BranchOutput(0), spec.BranchOutput(1)}).Draw(t, "output"),
			Grouping: rapid.SampledFrom([]spec.Grouping{spec.Shuffle, spec.Forward, spec.Return}).Draw(t, "grouping"),
		}
		switch rapid.IntRange(0, 3).Draw(t, "change") {
		case 0:
			c.Within = spec.Branch{Gate: input.From, Index: rapid.IntRange(-1, 2).Draw(t, "branch")}
		case 1:
			c.Inputs = append(c.Inputs, input)
		case 2:
			c.Returns = append(c.Returns, input)
		default:
			c.Kind = rapid.SampledFrom([]spec.Kind{spec.Spout, spec.Bolt, spec.Sink, spec.Join}).Draw(t, "kind")
		}
		if s.Validate() == nil {
			_, err := s.Forks().Delays()
			require.NoError(t, err)
		}
	})
}
