package faults_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/testing/faults"
)

func TestAFaultIsOneVerdictThroughAChangeOfLeaderAndClearsByItself(t *testing.T) {
	killLeader := func(at time.Duration) faults.Fault {
		return faults.Fault{At: at, For: 2 * second, Kind: faults.Kill, Target: "the leader"}
	}
	for want, round := range map[control.Verdict][]faults.Fault{
		// The spools go on taking checkpoints for up to 6 s, and a stall is one after 11 s more. The leader dies after that.
		control.VerdictStalled: {{At: 3 * second, For: 37 * second, Kind: faults.FullStore}, killLeader(23 * second)},
		control.VerdictSinkDown: {
			{At: 3 * second, For: 4 * second, Kind: faults.SinkOutage, Target: "a"},
			{At: 12 * second, For: 10 * second, Kind: faults.SinkOutage, Target: "a"}, killLeader(18 * second),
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
