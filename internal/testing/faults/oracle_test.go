package faults_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/testing/faults"
	"github.com/gale-stream/gale/topology"
)

func TestTheOracleCatchesPlantedBugs(t *testing.T) {
	for bug, want := range map[faults.Bug][]faults.Rule{
		"":                  nil,
		faults.ResumesLate:  {faults.NoLoss, faults.Level, faults.Ledger},
		faults.ResumesEarly: {faults.Once, faults.Level, faults.Ledger},
		faults.NeverResumes: {faults.Progress},
		faults.DropsUnseen:  {faults.NoLoss, faults.Level, faults.Ledger},
		faults.HidesLevel:   {faults.Level},
		faults.MixesKeys:    {faults.Sound},
	} {
		t.Run(string(bug), func(t *testing.T) {
			s := faults.Scenario{
				Nodes: 1, Supervisors: 2, Rounds: [][]faults.Fault{{{At: 3500 * time.Millisecond, Kind: faults.KillWorker}}},
				Job: faults.Job{Workers: 2, Slots: 1, Recovery: topology.Rewind, Timing: topology.Leased, Epoch: time.Second, Pipelines: []faults.Pipeline{{
					Name: "a", Bug: bug, Aggregate: faults.Totals, Tasks: 1, Sink: faults.Sink{Tasks: 1, Shadow: 100},
					Source: faults.Source{Tasks: 1, Burst: 4, Period: time.Second / 2, Resumes: true},
					Stages: []faults.Stage{{Shape: faults.Single, Grouping: faults.Shuffle, Tasks: 2, Partial: true}},
				}}},
			}
			var broken []faults.Rule
			for _, v := range faults.Check(s.Job, faults.Run(t, s, io.Discard)) {
				broken = append(broken, v.Rule)
			}
			assert.Equal(t, want, broken)
		})
	}
}
