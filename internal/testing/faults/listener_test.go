package faults_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/testing/faults"
)

// There is one supervisor, so each worker needs the port of the one before it.
func TestASpoutWithAPortIsReplacedAndRebalancedOnOneMachine(t *testing.T) {
	s := steady(0, faults.Fault{At: 3 * second, Kind: faults.Replace}, faults.Fault{At: 6 * second, Kind: faults.Rebalance})
	s.Nodes, s.Supervisors, s.Job.Workers = 1, 1, 1
	source := &s.Job.Pipelines[0].Source
	source.Resumes, source.Live, source.Deadline = false, true, second
	h := play(t, s)
	record := h.Records["a"]
	assert.False(t, h.Deaths)
	assert.Len(t, record.Read, 3, "each of the three runs has a partition of its own")
	assert.NotContains(t, record.Read, 0)
	for i := 1; i < len(record.Rows); i++ {
		assert.Less(t, record.Rows[i].At.Sub(record.Rows[i-1].At), 200*time.Millisecond)
	}
}
