package core

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/control"
)

// simulation runs a leader against model supervisors and workers, over a network that delays,
// reorders, loses and repeats messages.
type simulation struct {
	t *rapid.T
	*node
	machines []*machine
	network  []func()
	// states holds the state that each topology was last in.
	states map[control.ID]control.State
	// opened and done hold the workers that have come so far.
	opened, done map[control.WorkerID]bool
}

type machine struct {
	control.Heartbeat
	workers map[control.WorkerID]*control.Report
}

var lifecycle = []control.State{control.Submitted, control.Starting, control.Running, control.Draining, control.Finished, control.Failed}

func (s *simulation) send(deliver func()) { s.network = append(s.network, deliver) }

func (s *simulation) lead() {
	news := s.reconcile()
	for _, m := range s.machines {
		for _, orders := range news.Orders {
			if orders.Host.Name == m.Host.Name {
				s.send(func() { m.obey(orders) })
			}
		}
		for _, g := range news.Goals {
			if w := m.workers[g.Worker]; w != nil {
				s.send(func() { w.Goal = max(w.Goal, g.Goal) })
			}
		}
	}
}

func (m *machine) obey(orders control.Orders) {
	if orders.Host != m.Host || orders.Revision <= m.Revision {
		return
	}
	workers := map[control.WorkerID]*control.Report{}
	for _, a := range orders.Assignments {
		if workers[a.Worker] = m.workers[a.Worker]; workers[a.Worker] == nil {
			workers[a.Worker] = &control.Report{Worker: a.Worker}
		}
	}
	m.Revision, m.workers = orders.Revision, workers
}

func (m *machine) inOrder() []*control.Report {
	return slices.SortedFunc(maps.Values(m.workers), func(a, b *control.Report) int {
		return slices.Compare([]byte(a.Worker.String()), []byte(b.Worker.String()))
	})
}

// work moves each worker of m on by a step, and sends what they all see.
func (s *simulation) work(m *machine) {
	h := m.Heartbeat
	s.send(func() { s.view.Hear(h) })
	for _, w := range m.inOrder() {
		workers := s.state.Topologies[w.Worker.Submission].Spec.Workers
		all := func(have map[control.WorkerID]bool) {
			for i := range workers {
				require.True(s.t, have[control.WorkerID{Submission: w.Worker.Submission, Generation: w.Worker.Generation, Index: i}])
			}
		}
		switch {
		case w.Phase == control.Opening:
			w.Phase, s.opened[w.Worker] = control.Opened, true
		case w.Phase == control.Opened && w.Goal >= control.Run:
			all(s.opened)
			w.Phase, s.done[w.Worker] = control.Done, true
		case w.Phase == control.Done && w.Goal == control.Conclude:
			all(s.done)
			w.Phase, w.Stats.Ledger.Emitted = control.Concluded, 1
		}
		report := *w
		s.send(func() { s.view.Note(s.state, report) })
	}
}

func (s *simulation) check(Command) {
	for host, free := range s.state.free() {
		require.GreaterOrEqual(s.t, free, 0, "%v has given a slot twice", host)
	}
	for id, t := range s.state.Topologies {
		before := s.states[id]
		require.GreaterOrEqual(s.t, slices.Index(lifecycle, t.State), slices.Index(lifecycle, before))
		require.True(s.t, !before.Ended() || before == t.State)
		if t.State == control.Finished && !t.Started.IsZero() {
			require.EqualValues(s.t, t.Spec.Workers, t.Stats.Ledger.Emitted, "the figures are not final")
		}
		s.states[id] = t.State
	}
}

func (s *simulation) actions() map[string]func(*rapid.T) {
	someMachine := func(t *rapid.T) *machine { return s.machines[rapid.IntRange(0, len(s.machines)-1).Draw(t, "machine")] }
	someID := func(t *rapid.T) string { return fmt.Sprint("job", rapid.IntRange(0, 5).Draw(t, "job")) }
	return map[string]func(*rapid.T){
		"": func(*rapid.T) { s.lead() },
		"submit": func(t *rapid.T) {
			s.commit(Submit{submission(someID(t), rapid.IntRange(1, 3).Draw(t, "workers"), rapid.IntRange(1, 2).Draw(t, "slots"))})
		},
		"drain":     func(t *rapid.T) { s.commit(Drain{ID: control.ID(someID(t)), At: s.now}) },
		"work":      func(t *rapid.T) { s.work(someMachine(t)) },
		"calm":      func(*rapid.T) { s.calm() },
		"tick":      func(*rapid.T) { s.tick() },
		"fail over": func(*rapid.T) { s.failOver() },
		"deliver": func(t *rapid.T) {
			if len(s.network) > 0 { // and it may come again
				s.network[rapid.IntRange(0, len(s.network)-1).Draw(t, "message")]()
			}
		},
		"lose": func(*rapid.T) { s.network = nil },
		"crash": func(t *rapid.T) {
			if m := someMachine(t); rapid.Bool().Draw(t, "machine, not worker") {
				m.Host.Boot, m.Revision, m.workers = m.Host.Boot+1, 0, nil
			} else if workers := m.inOrder(); len(workers) > 0 {
				workers[0].Phase = control.Broken
			}
		},
	}
}

// calm is one round in which everyone works and every message arrives.
func (s *simulation) calm() {
	for _, m := range s.machines {
		s.work(m)
	}
	for len(s.network) > 0 {
		deliver := s.network[0]
		s.network = s.network[1:]
		deliver()
		s.lead()
	}
}

func TestSimulation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &simulation{
			t: t, states: map[control.ID]control.State{}, opened: map[control.WorkerID]bool{}, done: map[control.WorkerID]bool{},
		}
		s.node = newNode(t, s.check)
		for i := range 3 {
			s.machines = append(s.machines, &machine{Heartbeat: control.Heartbeat{Host: control.Host{Name: fmt.Sprint("s", i)}, Slots: 2}})
		}
		t.Repeat(s.actions())

		// Once the faults stop, everything ends, and nothing is left running.
		for range 4*len(s.states) + 2 {
			s.calm()
		}
		for id, state := range s.states {
			require.True(t, state.Ended(), "%s is %s", id, state)
		}
		for _, m := range s.machines {
			require.Empty(t, m.workers)
		}

		replica := NewState()
		for _, entry := range s.log {
			replica.Apply(s.decode(entry))
		}
		require.Equal(t, s.state, replica, "the log alone leads to another state")
	})
}
