package faults_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/faults"
	"github.com/gale-stream/gale/topology"
)

func TestHedgesAndBatchesCountOnceThroughARewindAndTheOracleSeesACapBroken(t *testing.T) {
	s := faults.Scenario{
		Nodes: 1, Supervisors: 2, Rounds: [][]faults.Fault{{{At: 3500 * time.Millisecond, Kind: faults.KillWorker}}},
		Job: faults.Job{Workers: 2, Slots: 1, Recovery: topology.Rewind, Timing: topology.Leased, Epoch: time.Second, Pipelines: []faults.Pipeline{{
			Name: "a", Aggregate: faults.Totals, Tasks: 1, Sink: faults.Sink{Tasks: 1, Shadow: 100},
			Source: faults.Source{Tasks: 1, Burst: 2, Period: time.Second / 20, Resumes: true},
			Stages: []faults.Stage{
				{Shape: faults.Single, Grouping: faults.Shuffle, Tasks: 1, IO: 8, Hedge: faults.FixedDelay},
				{Shape: faults.Race, Grouping: faults.Shuffle, Tasks: 2, Batch: 4},
			},
		}}},
	}
	history := faults.Run(t, s, io.Discard)
	require.Empty(t, faults.Check(s.Job, history))
	record := history.Records["a"]
	require.Positive(t, record.Hedges)
	record.Hedges *= 2
	violations := faults.Check(s.Job, history)
	require.Len(t, violations, 1)
	assert.Equal(t, faults.Capped, violations[0].Rule)
}
