package remote

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/control"
)

func TestWhichTopologiesAreListed(t *testing.T) {
	ran := time.Unix(1, 0)
	statuses := []control.Status{
		{ID: "resubmitted", Name: "z", State: control.Finished, Started: ran},
		{ID: "running", Name: "z", State: control.Running, Started: ran},
		{ID: "standby", Name: "z", State: control.Starting},
		{ID: "killed", Name: "a", State: control.Finished, Started: ran, Drained: true},
		{ID: "stillborn", Name: "b", State: control.Failed},
		{ID: "failed", Name: "c", State: control.Failed, Started: ran},
		{ID: "done", Name: "d", State: control.Finished, Started: ran},
	}
	var ids []control.ID
	for _, topology := range Listed(statuses, false) {
		ids = append(ids, topology.ID)
	}
	assert.Equal(t, []control.ID{"failed", "done", "running", "standby"}, ids)
	assert.Len(t, Listed(statuses, true), len(statuses))
}
