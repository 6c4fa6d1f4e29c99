package view_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

func TestAdviceAgreesWithTheHeadline(t *testing.T) {
	chain := &spec.Spec{Workers: 1, Components: []spec.Component{
		{Name: "in", Kind: spec.Spout, Parallelism: 1},
		{Name: "model", Kind: spec.Sink, Parallelism: 1, Inputs: []spec.Input{{From: "in", Grouping: spec.Shuffle}}},
	}}
	survey := &advisor.Survey{
		Job: chain.Job(), Limits: advisor.LimitsOf(chain), Supervisors: []scheduler.Supervisor{{Name: "s0", Class: "k", Free: 4}},
		Placement: scheduler.Placement{Workers: []string{"s0"}, Tasks: []int{0, 0}}, Splits: []advisor.Split{advisor.Fixed, advisor.Even},
		Usage: advisor.Usage{Span: time.Second, Admitted: 10, Shed: 90, Tasks: []advisor.TaskUsage{{}, {PerSecond: 10, Busy: 0.1}}},
	}
	survey.Job.Slots = 1
	survey.Job.Components[1].PerRoot, survey.Job.Components[1].Rates = 1, map[string]float64{"k": 100}
	advice := func(cause trace.Cause, missed uint64) string {
		status := &control.Status{Spec: chain}
		status.Stats.Blame.At = time.Unix(100, 0)
		status.Stats.Blame.Add(cause, 100, missed)
		a := view.Advise(status, survey, 0)
		return a.Text()
	}
	const guess, innocent = "The bolts are mostly idle", "is not why roots missed"
	assert.Contains(t, advice(trace.Cause{}, 0), guess)
	assert.Contains(t, advice(trace.Cause{}, 0), "calls are not the cause")

	paused := advice(trace.Cause{Kind: trace.Paused}, 90)
	assert.Contains(t, paused, "because the topology was paused. Its size is not the cause.")
	assert.Contains(t, paused, innocent)
	assert.NotContains(t, paused, guess)

	slow := advice(trace.Cause{Kind: trace.Slow, Component: 1}, 90)
	assert.Contains(t, slow, "because model is slow. More tasks do not shorten a call")
	assert.Contains(t, slow, "it sheds roots already, because model is slow")
	assert.NotContains(t, slow, innocent)
	assert.NotContains(t, slow, guess)
	assert.NotContains(t, slow, "calls are not the cause")
}
