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
	survey := &advisor.Survey{
		Job:       scheduler.Job{Slots: 1, Components: []scheduler.Component{{Name: "in", Parallelism: 1}, {Name: "model", Parallelism: 1}}},
		Placement: scheduler.Placement{Workers: []string{"s0"}, Tasks: []int{0, 0}}, Splits: []advisor.Split{advisor.Even, advisor.Even},
		Usage: advisor.Usage{Span: time.Second, Admitted: 10, Shed: 90, Tasks: []advisor.TaskUsage{{}, {PerSecond: 10, Busy: 0.1}}},
	}
	advice := func(cause trace.Cause, missed uint64) string {
		status := &control.Status{Spec: &spec.Spec{Components: []spec.Component{{Name: "in"}, {Name: "model"}}}}
		status.Stats.Blame.At = time.Unix(100, 0)
		status.Stats.Blame.Add(cause, 100, missed)
		a := view.Advise(status, survey, 0)
		return a.Text()
	}
	const guess, innocent = "The bolts are mostly idle", "is not why roots missed"
	assert.Contains(t, advice(trace.Cause{}, 0), guess)

	paused := advice(trace.Cause{Kind: trace.Paused}, 90)
	assert.Contains(t, paused, "because the topology was paused. Its size is not the cause.")
	assert.Contains(t, paused, innocent)
	assert.NotContains(t, paused, guess)

	slow := advice(trace.Cause{Kind: trace.Slow, Component: 1}, 90)
	assert.Contains(t, slow, "because model is slow. More tasks do not shorten a call")
	assert.NotContains(t, slow, innocent)
}
