package core

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/outcome"
)

// mix says how many inputs a sequence has, and how often they are bad news.
type mix struct {
	supervisors, topologies, workers, tasks int
	// rounds is how many ticks the bad news goes on for, and requests how many a round has at most.
	rounds, requests int
	// fault is the chance of each kind for one sender in one round, and failOver the chance that
	// the leader crashes after a command.
	fault, failOver float64
	// movable topologies share their slots.
	movable bool
	// program is what the workers can do in a hand-over.
	program control.Succession
	// pure checks that Next changes neither of its arguments.
	pure bool
}

// sequence feeds a leader random heartbeats, reports and requests. They are drawn from its state, and
// nothing acts on what it announces. One seed decides all.
type sequence struct {
	mix
	invariants
	random *rand.Rand
	offers []control.Heartbeat
	// silentUntil holds, by supervisor, the round before which nothing comes from it or its workers.
	silentUntil map[string]int
	// late holds inputs that come in the next round, perhaps for a second time.
	late         []func()
	faulty       bool
	elapsed, ids int
	kinds        map[string]int
}

const slotsEach = 3

// play runs a sequence, and then demands that the leader comes to rest once all news is good.
func play(t require.TestingT, m mix, seed uint64) *sequence {
	s := &sequence{mix: m, random: rand.New(rand.NewPCG(seed, 0)), silentUntil: map[string]int{}, kinds: map[string]int{}}
	s.invariants = invariants{
		node: newNode(t, s.afterCommand), ledgers: map[control.ID]outcome.Ledger{}, kept: map[string]bool{},
		orders: map[control.Host]control.Orders{},
	}
	if m.pure {
		s.checkPurity()
	}
	for i := range m.supervisors {
		s.offers = append(s.offers, heartbeatOf(fmt.Sprint("s", i), slotsEach))
	}
	s.round()
	for i := range m.topologies {
		s.submit(fmt.Sprint("job", i), false)
	}
	s.faulty = true
	for range m.rounds {
		s.partition()
		s.round()
		for range s.random.IntN(m.requests + 1) {
			s.operate()
		}
	}

	s.faulty = false
	clear(s.silentUntil)
	for round := 0; ; round++ {
		why := s.unsettled(s.round())
		if why == "" {
			break
		}
		require.Less(t, round, 3*maxBackoff, why)
	}
	s.checkState()
	return s
}

func (s *sequence) chance(p float64) bool { return s.faulty && s.random.Float64() < p }

// partition now and then silences a tenth of the supervisors, for long enough to be given up or not.
func (s *sequence) partition() {
	if s.chance(0.08) {
		until := s.elapsed + 1 + s.random.IntN(4*timeout)
		for _, h := range s.offers {
			if s.chance(0.1) {
				s.silentUntil[h.Host.Name] = until
			}
		}
	}
}

// feed gives the leader an input from a host, or drops, delays or repeats it.
func (s *sequence) feed(from control.Host, input func()) {
	if s.elapsed < s.silentUntil[from.Name] || s.chance(0.03) {
		return
	}
	if s.chance(0.05) {
		s.late = append(s.late, input)
	}
	if !s.chance(0.03) {
		input()
	}
}

func (s *sequence) round() Messages {
	s.elapsed++
	s.tick()
	late := s.late
	s.late = nil
	exits := s.feedReports()
	for i := range s.offers {
		h := s.heartbeat(&s.offers[i])
		h.Exited = exits[h.Host]
		s.feed(h.Host, func() { s.view.OnHeartbeat(s.state, h) })
	}
	for _, input := range late {
		input()
	}
	news := s.lead()
	if s.random.IntN(3) == 0 {
		_ = s.request(s.view.RecordCounts(s.state.OldestFirst()...), nil)
		s.see(s.view.Cluster(s.state, s.now).Topologies)
	}
	return news
}

// heartbeat changes an offer now and then, and returns a heartbeat that has had no orders.
func (s *sequence) heartbeat(offer *control.Heartbeat) control.Heartbeat {
	crashed := s.chance(s.fault)
	if crashed {
		s.silentUntil[offer.Host.Name] = s.elapsed + s.random.IntN(3*timeout)
	}
	if crashed || offer.Leaving && !s.chance(0.9) {
		offer.Host.Boot, offer.Leaving = offer.Host.Boot+1, false
	}
	offer.Leaving = offer.Leaving || s.chance(s.fault)
	return *offer
}

// feedReports draws a report or an exit for each worker that is placed, and returns the exits.
func (s *sequence) feedReports() map[control.Host][]control.Failure {
	exits := map[control.Host][]control.Failure{}
	for t := range state.Generations(s.state.OldestFirst()) {
		for i := range t.Workers {
			switch w := &t.Workers[i]; {
			case w.Vacant:
			case s.chance(2 * s.fault):
				exits[w.Host] = append(exits[w.Host], control.Failure{Worker: t.WorkerID(i), Text: "it exited"})
			default:
				r := s.report(t, i)
				s.feed(w.Host, func() { s.view.OnReport(s.state, r) })
			}
		}
	}
	return exits
}

// report returns one that fits t's state, and has had no directive. Worker 0 has two roots in flight.
func (s *sequence) report(t *state.Topology, index int) control.Report {
	r, n := control.Report{Worker: t.WorkerID(index), Phase: control.Opened}, uint64(s.elapsed)
	r.Load.At, r.Succession = 5*time.Duration(n)*control.Period, s.program // so that the autoscaler sees a whole interval
	r.Succession.Following = s.program.Able && !t.Flowing() && (s.state.IsStandby(t) || s.chance(0.3))
	r.Succession.Listening = !t.Takeover.Listens.IsZero() && !s.chance(0.3)
	r.Succession.Occupied = s.chance(0.2)
	if t.Flowing() {
		for epoch := max(n, 4) - 3; epoch <= n; epoch++ {
			r.Saves = append(r.Saves, checkpoint.Save{Epoch: epoch})
		}
		if index == 0 {
			r.Stats.Ledger = outcome.Ledger{Emitted: 2 * n, Complete: 2*n - 2}
		}
	}
	switch goal := s.view.goal(t); {
	case s.chance(s.fault):
		r.Phase = control.Broken
	case goal == control.Open && s.chance(0.3):
		r.Phase = control.Opening
	case goal == control.Drain && !s.chance(0.3):
		r.Phase, r.Stats.Ledger.Complete = control.Done, r.Stats.Ledger.Emitted
	case goal == control.Conclude:
		r.Phase, r.Stats.Ledger.Complete = control.Concluded, r.Stats.Ledger.Emitted
	}
	return r
}

func (s *sequence) lead() Messages {
	news := s.reconcile()
	s.see(news.Statuses)
	for _, orders := range news.Orders {
		s.checkOrders(orders)
	}
	s.checkDirectives(news.Directives)
	return news
}

func (s *sequence) submit(name string, replace bool) {
	s.ids++
	sub := submission(fmt.Sprint(name, "_", s.ids), s.workers, 1+s.random.IntN(2))
	sub.Replace, sub.Spec.Components[1].Parallelism = replace, s.tasks-1
	sub.Spec.Components[0].Needs.Movable, sub.Spec.Components[1].Needs.Movable = s.movable, s.movable
	if s.movable && s.ids%2 == 0 { // its size is outside the bounds, so the autoscaler changes that at once
		sub.Spec.Bounds.Slots = spec.Range{Min: 1, Max: 2}
	}
	asPool(&sub.Spec)
	for range 2 { // the client does not hear the first answer
		_ = s.request(Admit(s.state, sub, s.now))
		if s.faulty { // otherwise the next round places them all at once
			s.lead()
		}
	}
}

// asPool makes a topology the one application of a pool, and gives it a mapping.
func asPool(s *spec.Spec) {
	source, sink := &s.Components[0], &s.Components[1]
	s.Applications, source.Mappings = []spec.Application{{Name: "a", Weight: 1}}, []spec.Mapping{{Name: "kind", Kind: spec.Field}}
	source.Application, source.Name = "a", "a.source"
	sink.Application, sink.Name, sink.Inputs[0].From = "a", "a.sink", "a.source"
}

// operate is an operator's command, which may be refused.
func (s *sequence) operate() {
	name := fmt.Sprint("job", s.random.IntN(s.topologies))
	t := s.state.Named(name)
	actions := []control.Action{control.ActKill, control.ActPause, control.ActResume, control.ActRebalance, control.ActRebalance, control.ActRollback}
	i := s.random.IntN(len(actions) + 2)
	if !t.Live() || i >= len(actions) {
		s.submit(name, true)
		return
	}
	s.ids++
	c := control.Change{ID: control.ID(fmt.Sprint("r", s.ids)), Target: t.ID, Action: actions[i]}
	if c.Resize.Workers = 1 + s.random.IntN(s.workers); c.Action == control.ActKill {
		delete(s.kept, name)
	}
	for range 2 {
		_ = s.request(Decide(s.state, c, s.now))
		s.lead()
	}
	c.Action = []control.Action{control.ActRemap, control.ActPauseApplication, control.ActResumeApplication}[s.ids%3]
	c.Application, c.Remap.Set = "a", map[string]int{"high": s.ids}
	_ = s.request(Decide(s.state, c, s.now))
	if s.ids%2 == 0 { // which is refused unless the topology is movable
		c.Action, c.Rebound.Slots = control.ActAutoscale, spec.Range{Min: 1 + s.ids%3, Max: 3}
		_ = s.request(Decide(s.state, c, s.now))
	}
}

func (s *sequence) afterCommand(c state.Command) {
	s.kinds[state.KindOf(c)]++
	switch c := c.(type) {
	case state.Start:
		if t := s.state.Topologies[c.ID]; !t.Stage.StopRequested() {
			s.kept[t.Spec.Name] = true
		}
	case state.Assign:
		s.checkSlots(c.Hosts...)
	case state.Prepare:
		s.checkSlots(c.Hosts...)
	case state.Launch:
		s.checkSlots(c.Host)
	}
	if s.supervisors < 10 {
		s.checkState()
	}
	if s.chance(s.failOver) {
		s.kinds["fail-over"]++
		s.view = NewView(s.state, timeout)
	}
}
