package core

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

// world is the size of a simulation, and how often things happen in it.
type world struct {
	supervisors, topologies, workers, tasks int
	// rounds is how many ticks the faults go on for, and requests how many a round has at most.
	rounds, requests int
	// fault is the chance of each kind for one machine in one round, and failOver the chance that
	// the leader crashes after a command.
	fault, failOver float64
	// movable topologies share their slots.
	movable bool
}

// simulation runs leaders against model machines and clients. One seed decides all.
type simulation struct {
	world
	*node
	random   *rand.Rand
	machines []*machine
	byName   map[string]*machine
	// late holds messages that the network delivers in the next round, perhaps for a second time.
	late   []func()
	faulty bool
	ids    int

	// ledgers holds the latest that clients have seen, and kept the names that must stay alive.
	ledgers map[control.ID]outcome.Ledger
	kept    map[string]bool
	kinds   map[string]int
}

const slotsEach = 3

func simulate(t testing.TB, w world, seed uint64) *simulation {
	s := &simulation{
		world: w, random: rand.New(rand.NewPCG(seed, 0)), byName: map[string]*machine{},
		ledgers: map[control.ID]outcome.Ledger{}, kept: map[string]bool{}, kinds: map[string]int{},
	}
	s.node = newNode(t, s.afterCommand)
	for i := range w.supervisors {
		m := &machine{Heartbeat: heartbeatOf(fmt.Sprint("s", i), slotsEach)}
		s.machines, s.byName[m.Host.Name] = append(s.machines, m), m
	}
	s.round()
	for i := range w.topologies {
		s.submit(fmt.Sprint("job", i), false)
	}
	s.faulty = true
	for range w.rounds {
		s.partition()
		s.round()
		for range s.random.IntN(w.requests + 1) {
			s.operate()
		}
	}

	s.faulty = false
	for _, m := range s.machines {
		m.cutFor = 0
	}
	for round := 0; s.unsettled() != ""; round++ {
		require.Less(t, round, 3*longestBackoff, s.unsettled())
		s.round()
	}
	s.checkState()
	return s
}

func (s *simulation) chance(p float64) bool { return s.faulty && s.random.Float64() < p }

// partition now and then cuts off a tenth of the machines, for long enough to be given up or not.
func (s *simulation) partition() {
	if s.chance(0.08) {
		rounds := 1 + s.random.IntN(4*patience)
		for _, m := range s.machines {
			if s.chance(0.1) {
				m.cutFor = rounds
			}
		}
	}
}

// send carries a message to or from m, or loses it, delays it or repeats it.
func (s *simulation) send(m *machine, deliver func()) {
	if m.cutFor > 0 || s.chance(0.03) {
		return
	}
	if s.chance(0.05) {
		s.late = append(s.late, deliver)
	}
	if !s.chance(0.03) {
		deliver()
	}
}

func (s *simulation) round() {
	s.tick()
	late := s.late
	s.late = nil
	for _, m := range s.machines {
		m.work(s)
	}
	for _, deliver := range late {
		deliver()
	}
	s.lead()
	if s.random.IntN(3) == 0 {
		_ = s.request(s.view.RecordAll(s.state), nil)
		s.see(s.view.Cluster(s.state, s.now).Topologies)
	}
}

func (s *simulation) lead() {
	news := s.reconcile()
	s.see(news.Statuses)
	for _, orders := range news.Orders {
		m := s.byName[orders.Host.Name]
		s.send(m, func() { m.obey(s, orders) })
	}
	for _, d := range news.Directives {
		m := s.byName[s.state.place(d.Worker).Host.Name]
		s.send(m, func() { m.direct(d) })
	}
}

func (s *simulation) submit(name string, replace bool) {
	s.ids++
	sub := submission(fmt.Sprint(name, "_", s.ids), s.workers, 1+s.random.IntN(2))
	sub.Replace, sub.Spec.Components[1].Parallelism = replace, s.tasks-1
	sub.Spec.Components[0].Needs.Movable, sub.Spec.Components[1].Needs.Movable = s.movable, s.movable
	asPool(&sub.Spec)
	for range 2 { // the client does not hear the first answer
		_ = s.request(Admit(s.state, sub, s.now))
		s.lead()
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
func (s *simulation) operate() {
	name := fmt.Sprint("job", s.random.IntN(s.topologies))
	t := s.state.Named(name)
	actions := []control.Action{control.ActKill, control.ActPause, control.ActResume, control.ActRebalance, control.ActRebalance, control.ActRollback}
	i := s.random.IntN(len(actions) + 2)
	if !t.live() || i >= len(actions) {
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
}

func (s *simulation) afterCommand(c Command) {
	s.kinds[c.kind()]++
	switch c := c.(type) {
	case Start:
		s.kept[s.state.Topologies[c.ID].Spec.Name] = true
	case Assign:
		s.checkSlots(c.Hosts...)
	case Launch:
		s.checkSlots(c.Host)
	}
	if s.supervisors < 10 {
		s.checkState()
	}
	if s.chance(s.world.failOver) {
		s.kinds["fail-over"]++
		s.view = NewView(s.state, patience)
	}
}

// checkSlots sees that hosts have room for their workers, whichever version of each topology runs.
func (s *simulation) checkSlots(hosts ...control.Host) {
	for _, host := range hosts {
		need := map[string]int{}
		for _, t := range s.state.Topologies {
			n := 0
			for i := range t.Workers {
				if t.Workers[i].Host == host && t.active() {
					n += t.Slots
					need[t.Spec.Name] = max(need[t.Spec.Name], n)
				}
			}
		}
		total := 0
		for _, n := range need {
			total += n
		}
		require.LessOrEqual(s.t, total, slotsEach, "%v has given a slot twice", host)
	}
}

func (s *simulation) checkState() {
	flowing, kept := map[string]bool{}, map[string]bool{}
	for _, t := range s.state.Topologies {
		if name := t.Spec.Name; t.flowing() {
			require.False(s.t, flowing[name], "two versions of %s run at once", name)
			flowing[name] = true
		}
		kept[t.Spec.Name] = kept[t.Spec.Name] || t.live() && t.Proven
	}
	for name := range s.kept {
		require.True(s.t, kept[name], "%s has ended, and nobody killed it", name)
	}
	for _, supervisor := range s.state.Supervisors {
		s.checkSlots(supervisor.Host)
	}
}

// see checks the ledgers that a client is shown.
func (s *simulation) see(statuses []control.Status) {
	for i := range statuses {
		id, now := statuses[i].ID, statuses[i].Stats.Ledger
		before := s.ledgers[id]
		if now.Emitted < before.Emitted || now.Complete < before.Complete || now.Lost < before.Lost ||
			now.Settled() > now.Emitted || statuses[i].State.Ended() && now.InFlight() > 0 {
			require.Fail(s.t, "the ledger is wrong", "%s is %s with %+v, after %+v", id, statuses[i].State, now, before)
		}
		s.ledgers[id] = now
	}
}

// unsettled says why the machines do not yet run all that is live, and nothing else.
func (s *simulation) unsettled() string {
	wanted, running := 0, 0
	for _, t := range s.state.Topologies {
		if !t.live() {
			continue
		}
		if t.State != control.Running || t.Rebalance.Pending {
			return fmt.Sprintf("%s is %s %s", t.ID, t.State, t.Waiting)
		}
		for i, w := range t.Workers {
			m := s.byName[w.Host.Name]
			if m == nil || m.Leaving || !slices.ContainsFunc(m.workers, func(p *process) bool { return p.Worker == t.worker(i) && p.runs() }) {
				return fmt.Sprintf("%v does not run", t.worker(i))
			}
		}
		wanted += len(t.Workers)
	}
	for _, m := range s.machines {
		running += len(m.workers)
	}
	return when(running != wanted, "stale workers are left")
}

func TestSmallClustersUnderManyFaults(t *testing.T) {
	t.Parallel()
	kinds := map[string]int{}
	for seed := range uint64(48) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := world{supervisors: 6, topologies: 2, workers: 3, tasks: 4, rounds: 80, requests: 1, fault: 0.002 * float64(seed%8), failOver: 0.1}
			if w.movable = seed%3 == 0; w.movable {
				w.supervisors, w.topologies = 4, 3
			}
			s := simulate(t, w, seed)
			replica := NewState()
			for _, entry := range s.log {
				replica.Apply(s.decode(entry))
			}
			require.Equal(t, s.state, replica, "the log alone leads to another state")
			for kind, n := range s.kinds {
				kinds[kind] += n
			}
		})
	}
	// These take longer than a run, or need figures that its workers do not report.
	elsewhere := []string{Forget{}.kind(), Trust{}.kind(), Learn{}.kind(), Try{}.kind(), Settle{}.kind(), Move{}.kind()}
	for kind := range decoders {
		assert.True(t, kinds[kind] > 0 || slices.Contains(elsewhere, kind), "no run came to %s", kind)
	}
}

func TestAThousandSupervisorsAndTenThousandTasks(t *testing.T) {
	t.Parallel()
	w := world{supervisors: 1000, topologies: 200, workers: 5, tasks: 50, rounds: 50, requests: 4, fault: 0.001, failOver: 0.002}
	s := simulate(t, w, 1)
	for i := range w.topologies { // in place of those that were killed, or failed to start
		if name := fmt.Sprint("job", i); !s.state.Named(name).live() {
			s.submit(name, false)
		}
	}
	for range 4 {
		s.round()
	}
	require.Empty(t, s.unsettled())
	tasks := 0
	for _, topology := range s.state.Topologies {
		if topology.live() {
			tasks += len(topology.Placement)
		}
	}
	assert.Equal(t, 10_000, tasks)
	for _, kind := range []string{"fail-over", "leave", "vacate", "turn", "retire"} {
		assert.Positive(t, s.kinds[kind], kind)
	}
	t.Log(s.kinds)
}
