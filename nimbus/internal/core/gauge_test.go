package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

func TestHotKeysAreHiddenUnlessTuplesAreShown(t *testing.T) {
	job := &state.Topology{Submission: pipeline("job", 1)}
	reports := []*control.Report{{Load: stats.Load{Keys: []stats.Keys{{Component: 1, Total: 1000, Commonest: map[string]float64{"ann": 600, "bo": 300}}}}}}
	assert.Equal(t, []advisor.Key{{Component: "parse", Text: advisor.Hidden, Share: 0.6}, {Component: "parse", Text: advisor.Hidden, Share: 0.3}}, hotKeys(job, reports))
	job.Spec.Components[0].Source.Shown = true
	assert.Equal(t, []advisor.Key{{Component: "parse", Text: "ann", Share: 0.6}, {Component: "parse", Text: "bo", Share: 0.3}}, hotKeys(job, reports))
}

func TestARunThatIsShorterThanAnIntervalLeavesRates(t *testing.T) {
	f := newSimulation(t, "cpu")
	f.submit(pipeline("job", 1))
	f.run(time.Second)
	require.NoError(t, f.change(control.Change{Action: control.ActKill}))
	f.run(time.Second)
	require.Equal(t, control.Finished, f.job().Stage.Public())
	require.Len(t, f.status().Rates, 3)
	assert.InEpsilon(t, f.rates["parse"]["cpu"], f.status().Rates[0].PerSecond, 0.15)
}

func TestARunThatAdmitsNothingAfterItsFirstMomentsCanBeAdvised(t *testing.T) {
	f := newSimulation(t, "cpu")
	f.submit(pipeline("job", 1))
	f.run(3 * control.Period)
	f.offered = 0
	f.run(3 * time.Second)
	survey := f.view.Survey(f.state, f.job())
	assert.Positive(t, survey.Usage.Span)
	assert.NotNil(t, advisor.Advise(survey, 50).Proposal)
}
