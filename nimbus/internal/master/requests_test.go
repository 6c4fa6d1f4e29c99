package master

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/controltest"
	"github.com/gale-stream/gale/internal/testing/bubble"
)

// runProgram is run for a job that has a binary, as in a real cluster.
func (r *rig) runProgram() control.Submission {
	s := job()
	s.Program = &control.Program{Protocol: control.Protocol, Platform: "linux/amd64", Binary: strings.Repeat("a", 64)}
	controltest.Send(r.network, control.HeartbeatSubject, control.Heartbeat{Host: host, Slots: 1, Platform: "linux/amd64", Protocol: control.Protocol})
	_, err := r.client.Submit(r.t.Context(), s)
	require.NoError(r.t, err)
	r.startWorker()
	_, err = r.client.Ready(r.t.Context(), s.ID, nil)
	require.NoError(r.t, err)
	return s
}

func TestALedgerThatWasShownOutlastsTheLeader(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		s := r.runProgram()
		r.report(control.Opened, 5)
		shown, err := r.client.Status(t.Context(), "job")
		require.NoError(t, err)
		require.EqualValues(t, 5, shown.Stats.Ledger.Emitted)

		require.NoError(t, r.Close())
		r.open(r.cfg)
		cluster, err := r.client.List(t.Context())
		require.NoError(t, err)
		assert.Equal(t, shown.Stats.Ledger, cluster.Topologies[0].Stats.Ledger)
		assert.Equal(t, []control.SupervisorStatus{{Name: "a", Platform: "linux/amd64", Slots: 1}}, cluster.Supervisors)
		blobs, err := r.Referenced()
		require.NoError(t, err)
		assert.Equal(t, map[string]bool{s.Program.Binary: true}, blobs)
	})
}

func TestAnotherProtocolIsRefused(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		s := job()
		s.Program = &control.Program{Protocol: control.Protocol + 1}
		_, err := r.client.Submit(t.Context(), s)
		assert.ErrorContains(t, err, "the program speaks version 2 of Gale's protocol, and the cluster version 1; build")
	})
}

func TestARebalanceThatFailsSaysWhy(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		r.runProgram()
		result := make(chan error)
		go func() {
			_, err := r.client.Rebalance(t.Context(), "job", control.Resize{Parallelism: map[string]int{"source": 3}})
			result <- err
		}()
		r.goals.Until(func(d control.Directive) bool { return d.Goal == control.Drain })
		r.report(control.Concluded, 1)
		generation := func(n uint64) control.Assignment {
			return r.orders.Until(func(o control.Orders) bool {
				return len(o.Assignments) > 0 && o.Assignments[0].Worker.Generation == n
			}).Assignments[0]
		}
		larger := generation(2)
		assert.Equal(t, []int{3}, larger.Parallelism)
		controltest.Send(r.network, larger.Worker.ReportSubject(), control.Report{Worker: larger.Worker, Phase: control.Broken, Error: "too many"})
		assert.EqualError(t, <-result, "job goes back to its former size: too many")
		assert.Equal(t, []int{2}, generation(3).Parallelism)

		r.report(control.Opened, 1)
		r.goals.Until(func(d control.Directive) bool { return d.Dismissed })
	})
}

func TestNimbusAnswersOnlyWhereTheSenderMayListen(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t)
		r.run()
		elsewhere, err := r.client.Conn.SubscribeSync("gale.*.other.>")
		require.NoError(t, err)
		for _, reply := range []string{"gale.run.other.status", "gale.run.other.1.0.goal"} {
			require.NoError(t, r.client.Conn.PublishRequest(control.StatusSubject, reply, []byte(`{"id":"job"}`)))
			require.NoError(t, r.client.Conn.PublishRequest(control.ListSubject, reply, []byte(`{"id":"other"}`)))
		}
		_, err = r.client.List(t.Context()) // whose answer comes after any of theirs
		require.NoError(t, err)
		pending, _, err := elsewhere.Pending()
		require.NoError(t, err)
		assert.Zero(t, pending)
	})
}
