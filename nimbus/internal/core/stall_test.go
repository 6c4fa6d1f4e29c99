package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// chain is a leader that runs source, parse, model and store on one worker.
type chain struct{ *node }

func newChain(t *testing.T) chain {
	c := chain{newNode(t, func(state.Command) {})}
	c.view.OnHeartbeat(c.state, heartbeatOf("a", 1))
	c.reconcile()
	require.NoError(t, c.request(Admit(c.state, pipeline("job", 1), c.now)))
	c.reconcile()
	require.Nil(t, c.repeat(time.Second, control.Report{}))
	return c
}

// repeat gives the leader the same report for a time, and returns the stall that it then shows.
func (c chain) repeat(d time.Duration, r control.Report) *control.Stall {
	job := c.state.Named("job")
	r.Worker, r.Phase = job.WorkerID(0), control.Opened
	for range Ticks(d) {
		c.view.OnHeartbeat(c.state, heartbeatOf("a", 1))
		c.view.OnReport(c.state, r)
		c.tick()
		c.reconcile()
	}
	return c.view.Status(c.state, job, c.now).Stall
}

// waiting returns a report in which each component is in epoch 4, with the given wait.
func waiting(waits ...stats.Wait) (r control.Report) {
	for i, wait := range waits {
		r.Progress.Tasks = append(r.Progress.Tasks, stats.TaskProgress{Component: i, Epoch: 4, Wait: wait, Receiver: min(i+1, len(waits)-1)})
	}
	return r
}

func TestTheTaskNearestToTheCauseIsNamed(t *testing.T) {
	const input, roots, credit = stats.WaitInput, stats.WaitRoots, stats.WaitCredit
	for want, r := range map[string]control.Report{
		`"store" on worker 0 holds epoch 4: a call has not returned`:                               waiting(roots, stats.WaitTurn, credit, stats.WaitCall),
		`"model" on worker 0 holds epoch 4: it waits for credit from "store"`:                      waiting(credit, credit, credit, input),
		`"source" on worker 0 holds epoch 4: its Observe has not returned, so it reads no further`: waiting(stats.WaitObserve, input, input, input),
		`"parse" on worker 0 holds epoch 4: it waits to try a failed call again`:                   waiting(roots, stats.WaitRetry, input, input),
		`"parse" on worker 0 holds epoch 4: it has tuples to process, and takes none`:              waiting(credit, stats.WaitTurn, input, input),
		`"source" on worker 0 holds epoch 4: it does not end the epoch`:                            waiting(input, input, input, input),
	} {
		stall := newChain(t).repeat(12*time.Second, r)
		require.NotNil(t, stall, want)
		assert.Equal(t, "task 0 of "+want, stall.Text)
	}
}

func TestAStallShowsAfterAnEpochAndTenSecondsOfOneLeader(t *testing.T) {
	c, stuck := newChain(t), waiting(stats.WaitRoots, stats.WaitCall)
	for range 2 {
		assert.Nil(t, c.repeat(11*time.Second+control.Period, stuck))
		assert.Equal(t, 11*time.Second+control.Period, c.repeat(control.Period, stuck).For)
		c.failOver()
	}
}

func TestProgressOfComponentsThatDoNotExistIsIgnored(t *testing.T) {
	r := control.Report{Progress: stats.Progress{Tasks: []stats.TaskProgress{{Component: 4}, {Wait: stats.WaitCredit, Receiver: 4}}}}
	assert.Nil(t, newChain(t).repeat(12*time.Second, r))
}

func TestSavesThatNeverAgreeAreAStall(t *testing.T) {
	n := newNode(t, func(state.Command) {})
	beat := func() {
		n.view.OnHeartbeat(n.state, heartbeatOf("a", 1))
		n.view.OnHeartbeat(n.state, heartbeatOf("b", 1))
		n.tick()
		n.reconcile()
	}
	beat()
	require.NoError(t, n.request(Admit(n.state, submission("job", 2, 1), n.now)))
	job := n.state.Named("job")
	for range Ticks(12 * time.Second) {
		beat()
		for i := range job.Workers {
			n.view.OnReport(n.state, control.Report{Worker: job.WorkerID(i), Phase: control.Opened, Saves: []checkpoint.Save{{Epoch: uint64(1 + i)}}})
		}
	}
	assert.Equal(t, "nothing commits, since there is no epoch that all workers have saved", n.view.Status(n.state, job, n.now).Stall.Text)
}
