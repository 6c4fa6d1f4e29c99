package faults_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/testing/faults"
)

func TestAFaultIsOneVerdictThroughAChangeOfLeaderAndClearsByItself(t *testing.T) {
	lead := faults.Fault{At: 18 * second, For: 2 * second, Kind: faults.Kill, Target: "the leader"}
	for want, round := range map[control.Verdict][]faults.Fault{
		control.VerdictStalled: {{At: 3 * second, For: 32 * second, Kind: faults.FullStore}, lead},
		control.VerdictSinkDown: {
			{At: 3 * second, For: 4 * second, Kind: faults.SinkOutage, Target: "a"},
			{At: 12 * second, For: 10 * second, Kind: faults.SinkOutage, Target: "a"}, lead,
		},
	} {
		t.Run(string(want), func(t *testing.T) {
			s := steady(1<<20, round...)
			s.Clears, s.Job.Pipelines[0].Source.Period = true, second/2
			var seen []control.Verdict
			for _, h := range play(t, s).Verdicts {
				seen = append(seen, h.Verdict)
			}
			assert.Equal(t, []control.Verdict{control.VerdictHealthy, want, control.VerdictHealthy}, seen)
		})
	}
}
