package core

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/control"
)

// steadyHeartbeat returns all that a leader does for one heartbeat and one report, in a cluster at rest.
func steadyHeartbeat(t testing.TB, supervisors int) (beat func(), n *node) {
	s := play(t, mix{supervisors: supervisors, topologies: supervisors / 5, workers: 5, tasks: 50}, 0)
	job := s.state.Named("job0")
	h, r := heartbeatOf(job.Workers[0].Host.Name, slotsEach), *s.view.report(job.WorkerID(0))
	h.Revision, h.Processes = s.state.Revision, []control.Process{{Worker: r.Worker, PID: 4242}}
	return func() {
		r.Stats.Ledger.Emitted++
		s.view.OnHeartbeat(s.state, h)
		s.view.OnReport(s.state, r)
		s.view.Accept(Next(s.state, s.view, s.now))
		s.view.Announce(s.state, s.now)
	}, s.node
}

func TestAHeartbeatDoesNotLookAtTheCluster(t *testing.T) {
	beat, n := steadyHeartbeat(t, 10)
	// Whatever went over all supervisors or all topologies would trip on these.
	n.state.Supervisors["trap"], n.state.Topologies["trap"] = nil, nil
	assert.NotPanics(t, beat)
	n.view.dirty = true
	assert.Panics(t, beat)
}

func BenchmarkHeartbeat(b *testing.B) {
	for _, supervisors := range []int{10, 1000} {
		b.Run(fmt.Sprint(supervisors, " supervisors"), func(b *testing.B) {
			beat, _ := steadyHeartbeat(b, supervisors)
			for b.Loop() {
				beat()
			}
		})
	}
}

func BenchmarkTick(b *testing.B) {
	_, n := steadyHeartbeat(b, 1000)
	n.view.timeout = 0
	for b.Loop() {
		n.tick()
		n.reconcile()
	}
}
