package spec_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/forking"
	"github.com/gale-stream/gale/internal/spec"
)

// nestedGates joins a race of two models with the payment itself, and keeps missed payments.
func nestedGates(t *testing.T) *spec.Spec {
	t.Helper()
	in := func(from, output string, g spec.Grouping) []spec.Input {
		return []spec.Input{{From: from, Output: output, Grouping: g}}
	}
	main := func(from string) []spec.Input { return in(from, spec.MainOutput, spec.Shuffle) }
	calls := func(ms time.Duration) spec.Calls {
		return spec.Calls{Length: ms * time.Millisecond, HangAfter: time.Minute}
	}
	first, second := spec.BranchOutput(0), spec.BranchOutput(1)
	one, gate := []spec.Output{{}}, []spec.Output{{}, {Name: first}, {Name: second}}
	s := &spec.Spec{
		Name: "fraud", Workers: 1, Budgets: deadline.Forking, Timing: deadline.Leased, Epoch: time.Second,
		Components: []spec.Component{
			{
				Name: "payments", Kind: spec.Spout, Outputs: []spec.Output{{}, {Name: spec.MissedOutput}},
				Source: spec.Source{Deadline: 50 * time.Millisecond, Margin: 10 * time.Millisecond, Live: true, Guarantee: 0.5},
			},
			{
				Name: "join", Kind: spec.Join, Inputs: in("payments", "", spec.Forward), Outputs: gate,
				Returns: append(in("race", "", spec.Return), in("join", second, spec.Return)...),
			},
			{
				Name: "race", Kind: spec.Race, Inputs: in("join", first, spec.Forward), Outputs: gate,
				Within:  spec.Branch{Gate: "join"},
				Returns: append(in("far", "", spec.Return), in("near", "", spec.Return)...),
			},
			{Name: "far", Kind: spec.Bolt, Inputs: in("race", first, spec.Shuffle), Outputs: one, Calls: calls(30), Within: spec.Branch{Gate: "race"}},
			{Name: "near", Kind: spec.Bolt, Inputs: in("race", second, spec.Shuffle), Outputs: one, Calls: calls(15), Within: spec.Branch{Gate: "race", Index: 1}},
			{Name: "judge", Kind: spec.Bolt, Inputs: main("join"), Outputs: []spec.Output{{}, {Name: "doubts"}}, Calls: calls(3)},
			{Name: "reply", Kind: spec.Sink, Inputs: main("judge"), Calls: calls(2)},
			{Name: "ledger", Kind: spec.Sink, Inputs: in("judge", "doubts", spec.Global), Calls: calls(500)},
			{Name: "fallback", Kind: spec.Sink, Inputs: in("payments", spec.MissedOutput, spec.Shuffle), Calls: calls(900)},
		},
	}
	for i := range s.Components {
		s.Components[i].Parallelism = 1
	}
	s.Components[s.Index("ledger")].Calls.Shadow = 10
	require.NoError(t, s.Validate())
	return s
}

func TestForksOfNestedGates(t *testing.T) {
	s := nestedGates(t)
	g := s.Forks()
	var edges []string
	for _, e := range g.Edges {
		edges = append(edges, g.Nodes[e.From].Name+" > "+g.Nodes[e.To].Name)
	}
	assert.Equal(t, []string{
		"payments > join", "race (merge) > join (merge)", "join > join (merge)",
		"join > race", "far > race (merge)", "near > race (merge)",
		"race > far", "race > near", "join (merge) > judge", "judge > reply", "judge > ledger", "payments > fallback",
	}, edges)
	require.Len(t, g.Edges, len(s.Edges()))
	for i, c := range s.Components {
		assert.Equal(t, c.Name, g.Nodes[i].Name)
	}
	for name, fork := range map[string]forking.Fork{
		"payments": forking.Serial, "join": forking.Concurrent, "race": forking.Conditional, "judge": forking.Concurrent,
	} {
		assert.Equal(t, fork, g.Nodes[s.Index(name)].Fork, name)
	}

	d, err := g.Delays()
	require.NoError(t, err)
	assert.Equal(t, 20*time.Millisecond, d.Of(0), "near, judge and reply")
	assert.Equal(t, 3, d.Bolts(0))
}

func TestDeadlineBoltSplitsTheDeadlineLessItsMargin(t *testing.T) {
	s := nestedGates(t)
	b := s.NewDeadlineBolt()
	assert.Empty(t, b.Warnings())
	for name, ms := range map[string]time.Duration{"payments": 0, "race": 0, "near": 30, "judge": 6, "reply": 4, "ledger": 0, "fallback": 0} {
		assert.Equal(t, ms*time.Millisecond, b.Leases()[s.Index(name)].Usual, name)
	}

	s.Budgets = deadline.Static
	assert.Equal(t, 40*time.Millisecond/3, s.NewDeadlineBolt().Leases()[s.Index("far")].Usual)

	s.Components[0].Source.Margin = 35 * time.Millisecond
	assert.Equal(t, []deadline.Warning{{
		Spout: "payments", Deadline: 15 * time.Millisecond, Delay: 20 * time.Millisecond,
		Path: []string{"payments", "join", "race", "near", "race (merge)", "join (merge)", "judge", "reply"},
	}}, s.NewDeadlineBolt().Warnings())
}

func TestDeadlineBoltKnowsThatSeveralOutputsRoute(t *testing.T) {
	s := nestedGates(t)
	b, judge := s.NewDeadlineBolt(), s.Index("judge")
	samples := []deadline.Sample{{Elapsed: time.Millisecond, Level: 1}}
	for now := range deadline.Instant(3) {
		b.Answer(now*deadline.Instant(time.Second), deadline.TTupleRequest{Measurements: []deadline.Measurement{
			{Node: judge, Samples: samples}, {Node: s.Index("reply"), Samples: samples},
		}})
	}
	assert.Equal(t, 2*time.Millisecond, b.Leases()[judge].Delay)
	assert.Equal(t, time.Millisecond, b.Leases()[judge].Floor, "a doubt never reaches reply")
}
