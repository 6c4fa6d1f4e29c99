package advisor_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/spec"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// survey is of a chain that runs at 100 roots a second, which is all that parse can do.
func survey(deadline time.Duration) *advisor.Survey { return surveyBy(spec.Shuffle, deadline) }

// surveyBy is survey with another grouping for parse.
func surveyBy(grouping spec.Grouping, deadline time.Duration) *advisor.Survey {
	chain := &spec.Spec{Workers: 2, Components: []spec.Component{
		{Name: "feed", Kind: spec.Spout, Parallelism: 1, Source: spec.Source{Deadline: deadline}},
		{Name: "parse", Kind: spec.Bolt, Parallelism: 1, Inputs: []spec.Input{{From: "feed", Grouping: grouping}}},
		{Name: "count", Kind: spec.Sink, Parallelism: 3, Inputs: []spec.Input{{From: "parse", Grouping: spec.ByKey}}},
	}}
	s := &advisor.Survey{
		Name: "news", Job: chain.Job(), Limits: advisor.LimitsOf(chain),
		Placement: scheduler.Placement{Workers: []string{"a", "b"}, Tasks: []int{0, 0, 1, 1, 1}},
		Splits:    []advisor.Split{advisor.Fixed, advisor.Even, advisor.Keyed},
		Usage: advisor.Usage{
			Span: 2 * time.Second, Admitted: 100,
			Tasks: []advisor.TaskUsage{{}, {PerSecond: 100, Busy: 1}, {PerSecond: 80, Busy: 0.08}, {PerSecond: 20, Busy: 0.02}, {}},
			Keys:  []advisor.Key{{Component: "count", Text: "the", Share: 0.7}, {Component: "count", Text: "of", Share: 0.1}},
		},
	}
	for _, name := range []string{"a", "b", "c", "d"} {
		s.Supervisors = append(s.Supervisors, scheduler.Supervisor{Name: name, Class: "k", Free: 2})
	}
	s.Job.Slots = 2
	parse, count := &s.Job.Components[1], &s.Job.Components[2]
	parse.PerRoot, parse.Rates = 1, map[string]float64{"k": 100}
	count.PerRoot, count.Rates, count.Fractions = 1, map[string]float64{"k": 1000}, []float64{0.8, 0.2, 0}
	return s
}

func TestWhatLimitsATopology(t *testing.T) {
	a := advisor.Advise(survey(0), 0)
	assert.Equal(t, &advisor.Bottleneck{Supervisor: "a", Component: "parse", Busy: 1}, a.Bottleneck)
	assert.Equal(t, []advisor.Task{{Component: "count", Index: 0, Supervisor: "b", Share: 0.8}}, a.HotTasks)
	assert.Equal(t, []advisor.Key{{Component: "count", Text: "the", Share: 0.7}}, a.HotKeys)
	assert.Equal(t, []advisor.Task{{Component: "count", Index: 2, Supervisor: "b", Share: 0}}, a.IdleTasks)
	assert.Equal(t, "gale rebalance news --parallelism parse=2", a.Proposal.Command)
}

func TestFullSlotsAreTheBottleneck(t *testing.T) {
	s := survey(0)
	s.Job.Slots, s.Usage.Tasks = 1, []advisor.TaskUsage{{}, {PerSecond: 50, Busy: 0.5}, {PerSecond: 30, Busy: 0.3}, {PerSecond: 30, Busy: 0.3}, {PerSecond: 30, Busy: 0.3}}
	b := advisor.Advise(s, 0).Bottleneck
	assert.Equal(t, []any{"b", "count", true}, []any{b.Supervisor, b.Component, b.Slots})
}

func TestProposals(t *testing.T) {
	for _, c := range []struct {
		deadline           time.Duration
		rate               float64
		command, shortfall string
	}{
		{0, 50, "", ""},
		{0, 350, "gale rebalance news --workers 3 --parallelism parse=6", ""},
		{80 * time.Millisecond, 70, "gale rebalance news --parallelism parse=2", ""},
		{5 * time.Millisecond, 10, "", "the calls take too much of the deadline"},
	} {
		p := advisor.Advise(survey(c.deadline), c.rate).Proposal
		assert.Equal(t, c.command, p.Command, c)
		assert.Contains(t, p.Shortfall, c.shortfall, c)
		assert.Equal(t, c.shortfall == "", p.Shortfall == "", p.Shortfall)
	}
}

func TestWhatCannotBeReachedSaysWhy(t *testing.T) {
	assert.Contains(t, advisor.Advise(survey(0), 900).Proposal.Shortfall, "add supervisors")

	s := surveyBy(spec.Global, 0)
	s.Splits[1] = advisor.Fixed
	assert.Contains(t, advisor.Advise(s, 200).Proposal.Shortfall, "parse is too slow, and its grouping")

	s = survey(0)
	s.Job.Components[1].Rates["k"], s.Usage.Tasks[1].Busy = 1e6, 1e-4
	assert.Contains(t, advisor.Advise(s, 2000).Proposal.Shortfall, `the key "the" alone is too much`)
}

func TestSheddingThatCallsDoNotExplainIsNotPassedOver(t *testing.T) {
	s := survey(0)
	s.Usage.Admitted, s.Usage.Shed, s.Usage.Tasks = 0, 50, make([]advisor.TaskUsage, 5)
	assert.Contains(t, advisor.Advise(s, 0).Proposal.Shortfall, "its bolts' calls are not the cause")

	s = survey(0)
	s.Usage.Shed = 50
	assert.Empty(t, advisor.Advise(s, 0).Proposal.Shortfall, "parse is the cause")
}

func TestAProposalThatClaimsTheRateCarriesIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		deadline, rate := time.Duration(rapid.IntRange(0, 200).Draw(t, "ms"))*time.Millisecond, rapid.Float64Range(1, 500).Draw(t, "rate")
		s := survey(deadline)
		p := advisor.Advise(s, rate).Proposal
		require.Equal(t, survey(deadline), s, "the survey is not changed")
		require.Len(t, p.Placement["parse"], p.Parallelism["parse"])
		if p.Shortfall == "" {
			require.GreaterOrEqual(t, 100*float64(min(p.Parallelism["parse"], 2*p.Workers)), rate)
			require.True(t, deadline == 0 || p.Tail <= deadline)
		}
	})
}

func TestASurveyWithoutLimitsGetsNoProposal(t *testing.T) {
	s := survey(0)
	s.Limits = advisor.Limits{}
	a := advisor.Advise(s, 350)
	assert.Nil(t, a.Proposal)
	assert.Equal(t, "parse", a.Bottleneck.Component)
}
