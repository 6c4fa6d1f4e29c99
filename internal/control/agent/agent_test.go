package agent_test

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/agent"
	"github.com/gale-stream/gale/internal/control/controltest"
	"github.com/gale-stream/gale/internal/testing/bubble"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a supervisor of two slots, whose nimbus and workers the test plays.
type rig struct {
	*agent.Agent
	network    *controltest.Network
	host       control.Host
	heartbeats controltest.Inbox[control.Heartbeat]
	started    chan worker
	log        strings.Builder
}

type worker struct {
	control.Assignment
	stopped <-chan struct{}
	exit    chan<- error
	started func(agent.Process)
}

func start(t *testing.T) *rig {
	r := &rig{network: controltest.NewNetwork(t), started: make(chan worker, 10)}
	r.heartbeats = controltest.Listen[control.Heartbeat](r.network, control.HeartbeatSubject)
	var err error
	r.Agent, err = agent.Start(agent.Config{
		Name: "a", Slots: 2, Conn: r.network.Conn(), Log: slog.New(slog.NewTextHandler(&r.log, nil)),
		RunWorker: func(ctx context.Context, a control.Assignment, started func(agent.Process)) error {
			exit := make(chan error)
			r.started <- worker{Assignment: a, stopped: ctx.Done(), exit: exit, started: started}
			select {
			case err := <-exit:
				return err
			case <-t.Context().Done():
				return nil
			}
		},
	})
	require.NoError(t, err)
	t.Cleanup(r.Close)
	first := r.heartbeats.Next()
	require.Equal(t, control.Heartbeat{Host: control.Host{Name: "a", Boot: first.Host.Boot}, Slots: 2, Platform: runtime.GOOS + "/" + runtime.GOARCH, Protocol: control.Protocol}, first)
	r.host = first.Host
	return r
}

func assignment(id control.ID, slots int) control.Assignment {
	return control.Assignment{Worker: control.WorkerID{Submission: id, Generation: 1}, Slots: slots, Workers: 1, Placement: []int{0}}
}

func (r *rig) order(revision uint64, assignments ...control.Assignment) {
	controltest.Send(r.network, control.OrdersSubject("a"), control.Orders{Host: r.host, Revision: revision, Assignments: assignments})
}

// settle waits until the supervisor has acted on the orders of a revision.
func (r *rig) settle(revision uint64) control.Heartbeat {
	return r.heartbeats.Until(func(h control.Heartbeat) bool { return h.Revision == revision })
}

func TestOnlyTheLatestOrdersCount(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		x := assignment("x", 1)
		r.order(2, x)
		first := <-r.started
		assert.Equal(t, x, first.Assignment)

		r.order(2, x)
		r.order(1, assignment("old", 1))
		r.order(8, assignment("../outside", 1))
		controltest.Send(r.network, control.OrdersSubject("a"), control.Orders{Host: control.Host{Name: "a"}, Revision: 9})
		r.order(3, x, assignment("y", 1))
		assert.Equal(t, assignment("y", 1), (<-r.started).Assignment)
		r.settle(3)
		assert.Empty(t, r.started)
		select {
		case <-first.stopped:
			t.Fatal("a worker that is still wanted was stopped")
		default:
		}
	})
}

func TestSlotsAreReusedOnlyOnceTheirWorkerIsGone(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		r.order(1, assignment("x", 2))
		x := <-r.started
		r.order(2, assignment("y", 1))
		<-x.stopped
		r.settle(2)
		require.Empty(t, r.started)

		x.exit <- nil
		assert.Equal(t, assignment("y", 1), (<-r.started).Assignment)
	})
}

func TestExitIsReportedUntilTheWorkerIsNoLongerWanted(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		x := assignment("x", 1)
		r.order(1, x)
		(<-r.started).exit <- errors.New("out of memory")
		want := []control.Failure{{Worker: x.Worker, Text: "out of memory"}}
		assert.Equal(t, want, r.heartbeats.Until(func(h control.Heartbeat) bool { return h.Exited != nil }).Exited)

		r.order(2, x)
		assert.Equal(t, want, r.settle(2).Exited)
		assert.Empty(t, r.started, "it ran twice")
		r.order(3)
		assert.Empty(t, r.settle(3).Exited)
	})
}

func TestProcessesAreReportedWithTheirOutput(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		r.order(1, assignment("x", 1))
		x := <-r.started
		x.started(agent.Process{PID: 42, Output: func() string { return "last words" }})
		h := r.heartbeats.Until(func(h control.Heartbeat) bool { return h.Processes != nil })
		assert.Equal(t, []control.Process{{Worker: x.Worker, PID: 42, Output: "last words"}}, h.Processes)

		x.exit <- errors.New("exit status 7")
		h = r.heartbeats.Until(func(h control.Heartbeat) bool { return h.Exited != nil })
		assert.Equal(t, []control.Failure{{Worker: x.Worker, Text: "exit status 7", Output: "last words"}}, h.Exited)
		assert.Empty(t, h.Processes)
	})
}

func TestStandbyTakesSlotsOnlyOnceItTakesOver(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		old, next := assignment("old", 2), assignment("next", 2)
		next.Standby = true
		r.order(1, old)
		first := <-r.started
		r.order(2, old, next)
		assert.Equal(t, next, (<-r.started).Assignment)

		next.Standby = false
		r.order(3, next, assignment("third", 1))
		<-first.stopped
		first.exit <- nil
		r.order(4, next, assignment("third", 1))
		r.settle(4)
		assert.Empty(t, r.started)
	})
}

func TestLeaveWaitsUntilReleased(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		r.order(1)
		<-r.Joined()
		left := make(chan error, 1)
		go func() { left <- r.Leave(t.Context()) }()
		r.heartbeats.Until(func(h control.Heartbeat) bool { return h.Leaving })
		require.Empty(t, left)
		for revision, released := range []bool{true, false, true} {
			controltest.Send(r.network, control.OrdersSubject("a"), control.Orders{Host: r.host, Revision: uint64(2 + revision), Released: released})
		}
		r.settle(4)
		assert.NoError(t, <-left)
	})
}

func TestRejectionsAreCountedOnce(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		r.order(1, assignment("x", 1))
		x := <-r.started
		require.Eventually(t, func() bool {
			controltest.Send(r.network, x.Worker.RejectedSubject(), control.Rejections{{Component: "parse", Calls: 3}})
			return r.Rejected() > 0
		}, controltest.Patience, time.Millisecond)
		controltest.Send(r.network, x.Worker.RejectedSubject(), control.Rejections{{Component: "parse", Calls: 2}})
		controltest.Send(r.network, x.Worker.RejectedSubject(), control.Rejections{
			{Component: "parse", Task: 1, Calls: 5, Required: 0.9, Achieved: 0.5}, {Component: "rank", Calls: 1},
		})
		r.order(2)
		<-x.stopped
		x.exit <- nil
		r.Close()
		assert.EqualValues(t, 6, r.Rejected())
		assert.Equal(t, 3, strings.Count(r.log.String(), "calls were rejected"))
		assert.Contains(t, r.log.String(), "supervisor=a worker=x.1.0 component=parse task=1 calls=2 required=0.9 achieved=0.5")
	})
}

func TestCloseWaitsForWorkers(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		r.order(1, assignment("x", 1))
		x := <-r.started
		closed := make(chan struct{})
		go func() { r.Close(); close(closed) }()
		<-x.stopped
		select {
		case <-closed:
			t.Fatal("Close returned before the worker")
		case x.exit <- nil:
			<-closed
		}
	})
}

func TestBadConfig(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		conn := controltest.NewNetwork(t).Conn()
		run := func(context.Context, control.Assignment, func(agent.Process)) error { return nil }
		for want, cfg := range map[string]agent.Config{
			`name "a.>" is not allowed`: {Name: "a.>", Slots: 1, Conn: conn, RunWorker: run},
			"the number of slots is 0":  {Name: "a", Conn: conn, RunWorker: run},
			"a way to run workers":      {Name: "a", Slots: 1, Conn: conn},
		} {
			_, err := agent.Start(cfg)
			assert.ErrorContains(t, err, want)
		}
	})
}
