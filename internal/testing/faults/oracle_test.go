package faults_test

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/testing/faults"
	"github.com/gale-stream/gale/topology"
)

func TestTheOracleCatchesPlantedBugs(t *testing.T) {
	for _, c := range []struct {
		bug  faults.Bug
		in   faults.Aggregate
		want []faults.Rule
	}{
		{"", faults.Totals, nil},
		{faults.ResumesLate, faults.Totals, []faults.Rule{faults.NoLoss, faults.Level, faults.Ledger}},
		{faults.ResumesEarly, faults.Totals, []faults.Rule{faults.Once, faults.Level, faults.Ledger}},
		{faults.NeverResumes, faults.Totals, []faults.Rule{faults.Progress}},
		{faults.DropsUnseen, faults.Totals, []faults.Rule{faults.NoLoss, faults.Level, faults.Ledger}},
		{faults.HidesLevel, faults.Totals, []faults.Rule{faults.Level}},
		{faults.HidesLevel, faults.Windows, []faults.Rule{faults.Level}},
		{faults.MixesKeys, faults.Totals, []faults.Rule{faults.Sound}},
	} {
		t.Run(fmt.Sprint(c.in, " ", c.bug), func(t *testing.T) {
			s := faults.Scenario{
				Nodes: 1, Supervisors: 2, Rounds: [][]faults.Fault{{{At: 3500 * time.Millisecond, Kind: faults.KillWorker}}},
				Job: faults.Job{Workers: 2, Slots: 1, Recovery: topology.Rewind, Timing: topology.Leased, Epoch: time.Second, Pipelines: []faults.Pipeline{{
					Name: "a", Bug: c.bug, Aggregate: c.in, Tasks: 1, Sink: faults.Sink{Tasks: 1, Shadow: 100},
					Source: faults.Source{Tasks: 1, Burst: 4, Period: time.Second / 2, Resumes: true, Dated: true},
					Stages: []faults.Stage{{Shape: faults.Single, Grouping: faults.Shuffle, Tasks: 2, Partial: true}},
				}}},
			}
			var broken []faults.Rule
			for _, v := range faults.Check(s.Job, faults.Run(t, s, io.Discard)) {
				broken = append(broken, v.Rule)
			}
			assert.Equal(t, c.want, broken)
		})
	}
}
