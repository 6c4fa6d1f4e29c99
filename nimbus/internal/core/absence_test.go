package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/trace"
)

func (c chain) absences() []trace.Absence {
	return c.view.Status(c.state, c.state.Named("job"), c.now).Stats.Blame.Absences
}

// ask has the worker ask for its permit for a time.
func (c chain) ask(d time.Duration) {
	for range Ticks(d) {
		c.view.OnPermitRequest(c.state, control.PermitRequest{Worker: c.state.Named("job").WorkerID(0), Run: true})
		c.repeat(control.Period, control.Report{})
	}
}

func TestAWorkerThatStopsAskingForItsPermitIsFrozenUntilItAsksAgain(t *testing.T) {
	c := newChain(t)
	c.ask(2 * time.Second)
	assert.Empty(t, c.absences())
	c.repeat(time.Second, control.Report{})
	c.ask(5 * time.Second)
	require.Len(t, c.absences(), 1)
	a := c.absences()[0]
	assert.Equal(t, trace.Frozen, a.Kind)
	assert.Equal(t, time.Second+2*control.Period, a.To.Sub(a.From))
}

func TestADeathIsStillKnownAfterAChangeOfLeader(t *testing.T) {
	c := newChain(t)
	beat := heartbeatOf("a", 1)
	beat.Exited = []control.Failure{{Worker: c.state.Named("job").WorkerID(0), Text: "signal: killed"}}
	died := c.now
	c.view.OnHeartbeat(c.state, beat)
	c.reconcile()
	for range 2 {
		c.repeat(10*time.Second, control.Report{})
		require.Len(t, c.absences(), 1)
		a := c.absences()[0]
		assert.Equal(t, trace.Dead, a.Kind)
		assert.WithinRange(t, died, a.From, a.To)
		assert.WithinDuration(t, died, a.To, 3*time.Second)
		c.failOver()
	}
}
