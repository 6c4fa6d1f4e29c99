package core

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/checkpoint"
	"github.com/gale-stream/gale/internal/control"
)

// machine is a model of a supervisor with its workers.
type machine struct {
	control.Heartbeat
	workers []*process
	// cutFor is for how many more rounds no message reaches or leaves it.
	cutFor int
}

type process struct {
	control.Report
	paused, exited bool
	// epoch is the latest that it has saved or started from.
	epoch uint64
}

func (p *process) runs() bool { return !p.exited && p.Phase == control.Opened && p.Goal == control.Run }

func (m *machine) reboot() {
	m.Host.Boot, m.Revision, m.Leaving, m.workers = m.Host.Boot+1, 0, false, nil
}

func (m *machine) obey(s *simulation, orders control.Orders) {
	if orders.Host != m.Host || orders.Revision <= m.Revision {
		return
	}
	old, busy := m.workers, 0
	m.Revision, m.workers = orders.Revision, nil
	for _, a := range orders.Assignments {
		p := &process{Report: control.Report{Worker: a.Worker}}
		if i := slices.IndexFunc(old, func(p *process) bool { return p.Worker == a.Worker }); i >= 0 {
			p = old[i]
		}
		if m.workers = append(m.workers, p); !a.Standby {
			busy += a.Slots
		}
	}
	if busy > m.Slots {
		require.Fail(s.t, "a slot is given twice", "%+v", orders)
	}
	if orders.Released {
		m.reboot()
	}
}

func (m *machine) direct(d Directive) {
	for _, p := range m.workers {
		if p.Worker == d.Worker {
			p.Committed, p.epoch = max(p.Committed, d.Committed), max(p.epoch, d.Committed)
			if p.Goal = max(p.Goal, d.Goal); d.Revision > p.Revision {
				p.Revision, p.paused = d.Revision, d.Paused
			}
		}
	}
}

// work lets faults happen, moves each worker on by a step, and sends what they all see.
func (m *machine) work(s *simulation) {
	m.cutFor = max(0, m.cutFor-1)
	if s.chance(s.fault) {
		m.reboot()
		m.cutFor = s.random.IntN(3 * patience)
	}
	m.Leaving = m.Leaving || s.chance(s.fault)
	h := m.Heartbeat
	for _, p := range m.workers {
		if p.exited = p.exited || s.chance(2*s.fault); p.exited {
			h.Exited = append(h.Exited, control.Failure{Worker: p.Worker, Text: "it exited"})
			continue
		}
		if p.step(); s.chance(s.fault) {
			p.Phase = control.Broken
		}
		h.Processes = append(h.Processes, control.Process{Worker: p.Worker, PID: 4242})
		report := p.Report
		s.send(m, func() { s.view.Note(s.state, report) })
	}
	s.send(m, func() { s.view.Hear(s.state, h) })
}

// step keeps two roots in flight, if the worker has the spout.
func (p *process) step() {
	if p.runs() {
		p.epoch++
		p.Saves = append(slices.Clone(p.Saves[max(0, len(p.Saves)-3):]), checkpoint.Save{Epoch: p.epoch})
	}
	switch ledger := &p.Stats.Ledger; {
	case p.Phase == control.Opening:
		p.Phase = control.Opened
	case p.runs() && !p.paused && p.Worker.Index == 0:
		ledger.Complete, ledger.Emitted = ledger.Emitted, ledger.Emitted+2
	case p.Phase == control.Opened && p.Goal >= control.Drain:
		p.Phase, ledger.Complete = control.Done, ledger.Emitted
	case p.Phase == control.Done && p.Goal == control.Conclude:
		p.Phase = control.Concluded
	}
}

// steadyBeat returns all that a leader does for one heartbeat and one report, in a cluster at rest.
func steadyBeat(t testing.TB, supervisors int) (beat func(), n *node) {
	s := simulate(t, world{supervisors: supervisors, topologies: supervisors / 5, workers: 5, tasks: 50}, 0)
	s.round()
	m := s.machines[slices.IndexFunc(s.machines, func(m *machine) bool { return len(m.workers) > 0 })]
	h, r := m.Heartbeat, m.workers[0].Report
	h.Processes = []control.Process{{Worker: r.Worker, PID: 4242}}
	return func() {
		r.Stats.Ledger.Emitted++
		s.view.Hear(s.state, h)
		s.view.Note(s.state, r)
		Next(s.state, s.view, s.now)
		s.view.Announce(s.state, s.now)
	}, s.node
}

func TestAHeartbeatDoesNotLookAtTheCluster(t *testing.T) {
	beat, n := steadyBeat(t, 10)
	// Whatever went over all supervisors or all topologies would trip on these.
	n.state.Supervisors["trap"], n.state.Topologies["trap"] = nil, nil
	assert.NotPanics(t, beat)
	n.view.stirred = true
	assert.Panics(t, beat)
}

func BenchmarkHeartbeat(b *testing.B) {
	for _, supervisors := range []int{10, 1000} {
		b.Run(fmt.Sprint(supervisors, " supervisors"), func(b *testing.B) {
			beat, _ := steadyBeat(b, supervisors)
			for b.Loop() {
				beat()
			}
		})
	}
}

func BenchmarkTick(b *testing.B) {
	_, n := steadyBeat(b, 1000)
	n.view.patience = 0
	for b.Loop() {
		n.tick()
		n.reconcile()
	}
}
