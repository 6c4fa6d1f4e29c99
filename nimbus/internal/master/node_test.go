package master

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/controltest"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/testing/bubble"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a node whose one supervisor, one worker and client the test plays.
type rig struct {
	*Node
	t       *testing.T
	network *controltest.Network
	client  control.Client
	orders  controltest.Inbox[control.Orders]
	goals   controltest.Inbox[control.Directive]
}

var (
	host   = control.Host{Name: "a", Boot: 1}
	worker = control.WorkerID{Submission: "job", Generation: 1}
)

func job() control.Submission {
	return control.Submission{ID: "job", Slots: 1, Spec: spec.Spec{
		Name: "job", Workers: 1, Budgets: deadline.Forking, Timing: deadline.Leased, Epoch: time.Second,
		Components: []spec.Component{{Name: "source", Kind: spec.Spout, Parallelism: 2}},
	}}
}

func start(t *testing.T) *rig {
	network := controltest.NewNetwork(t)
	r := &rig{
		t: t, network: network, client: network.Client(),
		orders: controltest.Listen[control.Orders](network, control.OrdersSubject(host.Name)),
		goals:  controltest.Listen[control.Directive](network, worker.GoalSubject()),
	}

	r.open(Config{Dir: t.TempDir(), NoSync: true, Conn: network.Conn()})
	return r
}

func (r *rig) open(cfg Config) {
	node, err := Start(cfg)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = node.Close() }) // the tests that expect an error check it
	r.Node = node
}

func (r *rig) report(phase control.Phase, emitted uint64) {
	report := control.Report{Worker: worker, Phase: phase}
	report.Stats.Ledger.Emitted = emitted
	controltest.Send(r.network, worker.ReportSubject(), report)
}

// run submits the job, and takes it as far as running.
func (r *rig) run() control.Orders {
	controltest.Send(r.network, control.HeartbeatSubject, control.Heartbeat{Host: host, Slots: 1})
	_, err := r.client.Submit(r.t.Context(), job())
	require.NoError(r.t, err)
	return r.startWorker()
}

// startWorker waits for the assignment before it reports: nimbus dismisses a worker that it has not placed.
func (r *rig) startWorker() control.Orders {
	orders := r.orders.Until(func(o control.Orders) bool { return len(o.Assignments) > 0 })
	r.report(control.Opened, 0)
	require.Equal(r.t, control.Run, r.goals.Next().Goal)
	return orders
}

// watch returns the first status that is wanted, or the last.
func (r *rig) watch(wanted func(control.Status) bool) control.Status {
	ctx, cancel := context.WithTimeout(r.t.Context(), controltest.Patience)
	defer cancel()
	var found *control.Status
	last, err := r.client.Watch(ctx, "job", func(s control.Status) {
		if found == nil && wanted(s) {
			found = &s
			cancel()
		}
	})
	if found != nil {
		return *found
	}
	require.NoError(r.t, err)
	return last
}

func (r *rig) end() control.Status { return r.watch(func(control.Status) bool { return false }) }

func TestLifeOfASubmission(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		assert.Equal(t, []control.Assignment{{
			Worker: worker, Slots: 1, Workers: 1, Placement: []int{0, 0},
			Name: "job", Graph: control.Fingerprint(new(job().Spec)), Parallelism: []int{2}, Incarnations: []uint64{0},
		}}, r.run().Assignments)

		again, err := r.client.Submit(t.Context(), job())
		require.NoError(t, err)
		assert.Equal(t, control.Running, again.State)
		assert.Equal(t, "a", again.Workers[0].Supervisor)

		entries := r.raft.LastIndex()
		r.report(control.Opened, 5)
		r.watch(func(s control.Status) bool { return s.Stats.Ledger.Emitted == 5 })
		assert.Equal(t, entries, r.raft.LastIndex(), "running figures went through raft")

		status, err := r.client.Drain(t.Context(), "job")
		require.NoError(t, err)
		assert.Equal(t, control.Draining, status.State)
		r.goals.Until(func(d control.Directive) bool { return d.Goal == control.Drain })
		r.report(control.Done, 6)
		r.goals.Until(func(d control.Directive) bool { return d.Goal == control.Conclude })
		r.report(control.Concluded, 7)

		status = r.end()
		assert.Equal(t, control.Finished, status.State)
		assert.True(t, status.Drained)
		assert.EqualValues(t, 7, status.Stats.Ledger.Emitted)
		assert.Empty(t, r.orders.Next().Assignments)
		assert.NoError(t, r.Close())
	})
}

func TestWaitingSubmissionSaysWhy(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		_, err := r.client.Submit(t.Context(), job())
		require.NoError(t, err)
		status := r.watch(func(s control.Status) bool { return s.Waiting != "" })
		assert.Equal(t, control.Submitted, status.State)
		assert.Contains(t, status.Waiting, "too few supervisors")
	})
}

func TestSilentSupervisorIsGivenUp(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		r.run()
		require.NoError(t, r.Close())
		r.cfg.SupervisorTimeout = time.Millisecond
		r.open(r.cfg)
		assert.EqualError(t, r.end().Failure, "worker 0 was lost with the supervisor a")
	})
}

func TestRequestOutlastsARestart(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		require.NoError(t, r.Close())
		tries := controltest.Listen[control.Submission](r.network, control.SubmitSubject)
		submitted := make(chan error)
		go func() {
			_, err := r.client.Submit(t.Context(), job())
			submitted <- err
		}()
		tries.Next()
		r.open(r.cfg)
		assert.NoError(t, <-submitted)
	})
}

func TestBadRequestsAreRefused(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		for want, spoil := range map[string]func(*control.Submission){
			`id "a.>" is not allowed`:    func(s *control.Submission) { s.ID = "a.>" },
			`name "../x" is not allowed`: func(s *control.Submission) { s.Spec.Name = "../x" },
			"the number of slots is -1":  func(s *control.Submission) { s.Slots = -1 },
			"the limit is 2 MiB":         func(s *control.Submission) { s.Spec.Name = strings.Repeat("x", control.MaxSubmission) },
		} {
			s := job()
			spoil(&s)
			_, err := r.client.Submit(t.Context(), s)
			assert.ErrorContains(t, err, want)
		}
		for want, data := range map[string]string{
			"decoding a control message": "{",
			"the limit is 2 MiB":         fmt.Sprintf("%q", strings.Repeat("x", control.MaxSubmission)),
		} {
			reply, err := r.client.Conn.Request(control.SubmitSubject, []byte(data), controltest.Patience)
			require.NoError(t, err)
			assert.Contains(t, string(reply.Data), want)
		}
		_, err := r.client.Drain(t.Context(), "job")
		assert.EqualError(t, err, "nimbus refused: there is no submission job")
		_, err = r.client.Watch(t.Context(), "job", nil)
		assert.EqualError(t, err, "nimbus refused: there is no submission job")
	})
}

func TestWorkerCannotReportForAnother(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		r.run()
		other := control.WorkerID{Submission: "other", Generation: 1}
		controltest.Send(r.network, other.ReportSubject(), control.Report{Worker: worker, Phase: control.Broken, Error: "not mine"})
		r.report(control.Concluded, 1)
		assert.Equal(t, control.Finished, r.end().State)
	})
}
