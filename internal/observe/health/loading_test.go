package health_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/health"
	"github.com/gale-stream/gale/internal/observe/stats"
)

func TestAStatusSaysWhichTableASpoutAwaits(t *testing.T) {
	s := &control.Status{
		State: control.Running, Components: []control.Component{{Name: "payments"}},
		Stats: stats.Snapshot{Components: []stats.Component{{Awaits: "limits"}}},
	}
	assert.Equal(t, []string{`no input yet at "payments": it waits until the spouts of the table "limits" have ended, or reported a lag of 0`},
		health.TroublesOf(s).Warnings())
	s.Stats.Components[0].Stop()
	assert.Empty(t, health.TroublesOf(s))
}
