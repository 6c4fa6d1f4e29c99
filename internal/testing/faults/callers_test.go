package faults_test

import (
	"io"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/faults"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/topology"
)

func TestTheOracleCatchesWrongAnswers(t *testing.T) {
	stage := faults.Stage{Shape: faults.Single, Grouping: faults.Shuffle, Tasks: 1}
	s := faults.Scenario{
		Nodes: 1, Supervisors: 2, Rounds: [][]faults.Fault{{{At: 2 * time.Second, For: time.Second, Kind: faults.Pause}}},
		Job: faults.Job{Workers: 2, Slots: 1, Timing: topology.Leased, Epoch: time.Second, Pipelines: []faults.Pipeline{{
			Name: "a", Aggregate: faults.Each, Tasks: 1, Sink: faults.Sink{Tasks: 1}, Stages: []faults.Stage{stage},
			Source: faults.Source{Tasks: 1, Burst: 1, Period: time.Second}, Port: faults.Port{Tasks: 1, Stage: stage, Remote: true},
		}}},
	}
	history := faults.Run(t, s, io.Discard)
	require.Empty(t, faults.Check(s.Job, history))
	record := history.Records["a"]
	require.Positive(t, record.PortLedger.Complete)
	for want, falsify := range map[string]func(*faults.Ask){
		"wrong value":       func(a *faults.Ask) { a.Answer.Value++ },
		"by its deadline":   func(a *faults.Ask) { a.Answer.Latency = time.Minute },
		"callers were told": func(a *faults.Ask) { a.Answer.Outcome++ },
	} {
		a := record.Asks[slices.IndexFunc(record.Asks, func(a *faults.Ask) bool { return a.Remote && a.Err == nil })]
		truth := *a
		falsify(a)
		a.Story = faults.Story{}
		violations := faults.Check(s.Job, history)
		require.Len(t, violations, 1)
		assert.Equal(t, faults.Answered, violations[0].Rule)
		assert.Contains(t, violations[0].Text, want)
		*a = truth
	}

	told := slices.IndexFunc(record.Asks, func(a *faults.Ask) bool { return a.Err == nil && len(a.Story.Outcomes) == 1 })
	require.GreaterOrEqual(t, told, 0)
	for want, story := range map[string]faults.Story{
		"too many":      {Outcomes: []outcome.Outcome{outcome.Complete, outcome.Complete}},
		"wrong outcome": {Outcomes: []outcome.Outcome{outcome.Shed}},
		"no story":      {Due: true},
	} {
		record.Asks[told].Story = story
		violations := faults.Check(s.Job, history)
		require.Len(t, violations, 1)
		assert.Equal(t, faults.Told, violations[0].Rule)
		assert.Contains(t, violations[0].Text, want)
	}
}
