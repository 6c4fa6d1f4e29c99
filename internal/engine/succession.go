package engine

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// succession is how a new worker takes a dead one's place while the others run on.
//
// The newcomer greets every other worker. An answer proves that nothing more from that worker goes
// to the dead one, and brings the topology's clock. The newcomer then starts at an epoch that
// nobody has reached, and declares the ones before it lost. Last, it says that it has rejoined,
// and every owner gives up all that it has in flight: which of it was in the dead worker cannot
// be known, and a level may understate.
//
// After two deaths within one epoch, the first newcomer has reached the second's first epoch. That
// one then counts as lost too. To start later still would let a crash loop outrun the clock.
type succession struct {
	incarnation uint64
	// lostFirst is set if the dead worker may have held work of the newcomer's first epoch.
	lostFirst bool

	mu sync.Mutex
	// ended holds the spout tasks that are known to have stopped reading.
	ended map[wire.TaskID]wire.End
	// round is that of the greeting, and awaited the workers that have not answered it.
	round   int
	awaited map[int]struct{}
	changed chan struct{}
	// entered is the latest epoch in which a newcomer may have begun. joining holds those that have greeted
	// this worker, and not rejoined.
	entered uint64
	joining map[int]bool
	// begun is set once the tasks have their first epoch. early holds the newcomers that have rejoined before that.
	begun bool
	early []int
}

// enter notes that a newcomer has begun no later than an epoch, and reports whether another may have too.
func (s *succession) enter(epoch uint64) (again bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	again, s.entered = s.entered >= epoch, max(s.entered, epoch)
	return again
}

// Replaced tells the worker that the network has dropped a dead peer, and now leads to its successor.
func (w *Worker) Replaced(peer int) {
	s := &w.succession
	s.mu.Lock()
	if _, ok := s.awaited[peer]; ok {
		w.hello(peer)
	}
	if s.joining[peer] && w.clock.set.Load() { // its tuples may have come, though word of its start has not
		s.entered = max(s.entered, w.unreachedEpoch())
	}
	delete(s.joining, peer)
	s.mu.Unlock()
	w.frontiers.forget(peer)
	if peer == timekeeper { // a request may have gone with it, and the versions start again
		kept := *w.leases.Load()
		kept.version = 0
		w.leases.Store(&kept)
		nudge(w.leased)
	}
}

func (w *Worker) hello(peer int) {
	w.network.Send(peer, true, (&wire.Control{Hello: &wire.Hello{Round: w.succession.round, Asked: w.clock.local()}}).Encode())
}

// greet, in a newcomer, waits until all the other workers have answered, a few times over.
func (w *Worker) greet() error {
	s := &w.succession
	if s.incarnation == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaited = map[int]struct{}{}
	for s.round = 1; s.round <= syncRounds; s.round++ {
		for peer := range w.program.spec.Workers {
			if peer != w.self {
				s.awaited[peer] = struct{}{}
				w.hello(peer)
			}
		}
		for len(s.awaited) > 0 && w.ctx.Err() == nil {
			s.mu.Unlock()
			select {
			case <-s.changed:
			case <-w.ctx.Done():
			}
			s.mu.Lock()
		}
	}
	return w.ctx.Err()
}

func (w *Worker) welcome(newcomer int, hello *wire.Hello) {
	s := &w.succession
	s.mu.Lock()
	defer s.mu.Unlock()
	s.joining[newcomer] = true
	m := wire.Welcome{
		Hello: *hello, Timed: w.clock.set.Load(), Now: w.Now(), Ended: maps.Clone(s.ended), Frontiers: w.frontiers.all(), Entered: s.entered,
	}
	w.network.Send(newcomer, true, (&wire.Control{Welcome: &m}).Encode())
}

func (w *Worker) welcomed(by int, m *wire.Welcome) {
	s := &w.succession
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.awaited[by]; !ok || m.Round != s.round {
		return
	}
	if m.Timed {
		w.clock.correct(m.Asked, m.Now)
	}
	for id, end := range m.Ended {
		s.ended[id] = max(s.ended[id], end)
	}
	s.entered = max(s.entered, m.Entered)
	delete(s.awaited, by)
	nudge(s.changed)
}

// noteEnd records what follows from a task's last mark, so that no successor reads an input again, or
// takes one that was interrupted for finished.
func (w *Worker) noteEnd(id wire.TaskID, resumes bool) {
	s, c, end := &w.succession, w.owners[id], wire.Finished
	if resumes {
		end = wire.Interrupted
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case c.Kind == spec.Spout:
		s.ended[id] = max(s.ended[id], end)
	case !c.Kind.IsGate(): // a gate's task hears from only one task upstream
		for _, source := range c.spouts {
			for i := range source.Parallelism {
				s.ended[source.task(i)] = max(s.ended[source.task(i)], end)
			}
		}
	}
}

func (w *Worker) endOf(id wire.TaskID) wire.End {
	w.succession.mu.Lock()
	defer w.succession.mu.Unlock()
	return w.succession.ended[id]
}

// begin gives the tasks their first epoch.
func (w *Worker) begin() {
	const seqBits = 44
	epoch := w.base + 1
	if w.newcomer() {
		epoch = w.unreachedEpoch()
		w.succession.lostFirst = w.succession.enter(epoch)
	}
	for _, t := range w.local {
		t.mu.Lock()
		t.role.begin(epoch, w.succession.incarnation<<seqBits)
		t.mu.Unlock()
	}
	s := &w.succession
	s.mu.Lock()
	early := s.early
	s.begun, s.early = true, nil
	s.mu.Unlock()
	for _, newcomer := range early {
		w.resetPeer(newcomer)
	}
}

// unreachedEpoch returns the epoch after the current one, which no worker has marked yet, even if its clock
// is a little ahead. A newcomer begins there.
func (w *Worker) unreachedEpoch() uint64 {
	const clockError = 20 * time.Millisecond
	return w.base + 2 + uint64(w.Now().Add(clockError)/deadline.Instant(w.program.spec.Epoch))
}

func (w *Worker) newcomer() bool { return w.succession.incarnation > 0 }

// rejoin tells all workers that a newcomer has started.
func (w *Worker) rejoin() {
	if !w.newcomer() {
		return
	}
	for peer := range w.program.spec.Workers {
		if peer != w.self {
			w.network.Send(peer, true, (&wire.Control{Rejoined: true}).Encode())
		}
	}
}

func (w *Worker) rejoined(newcomer int) {
	s := &w.succession
	if w.clock.set.Load() {
		s.enter(w.unreachedEpoch())
	}
	s.mu.Lock()
	delete(s.joining, newcomer)
	begun := s.begun
	if !begun { // this is a newcomer too, and a task must not read its mail before it knows its first epoch
		s.early = append(s.early, newcomer)
	}
	s.mu.Unlock()
	if begun {
		w.resetPeer(newcomer)
	}
}

// resetPeer has every task give up what it had counted for a worker whose place a newcomer has taken.
func (w *Worker) resetPeer(newcomer int) {
	for _, t := range w.local {
		t.mu.Lock()
		t.collect() // or the dead worker's last words would be taken for its successor's
		for _, channels := range t.channels {
			for i := range channels {
				if channels[i].worker == newcomer {
					channels[i].reset()
				}
			}
		}
		t.role.rejoined(newcomer)
		t.flush()
		if t.marked.Epoch > 0 {
			t.sendMarks()
		}
		t.mu.Unlock()
		t.wake()
	}
}

// skipTo ends the epochs before a newcomer's first. Whatever had no root and was in its
// predecessor is gone, with what that had done since the checkpoint.
func (t *task) skipTo(epoch uint64, aggregates bool) {
	if !t.w.newcomer() {
		return
	}
	m := wire.Marker{Epoch: epoch - 1, Summary: wire.Summary{Watermark: wire.Watermark{Active: true}}}
	if t.c.Kind != spec.Spout { // whose tallies tell
		m.Damage = perfguard.Damage{From: t.c.lostFrom(t.w.restored), Loss: 1}
	}
	if t.endEpoch(m, aggregates); t.w.succession.lostFirst && m.Damage.Loss > 0 {
		t.harm(epoch, m.Damage)
	}
}

const workerDied = "a worker died"

// lostWith returns the cause of a root or fork that a dead worker may have held.
func (t *task) lostWith(worker int) wire.Cause {
	cause := wire.Cause{Outcome: outcome.Lost, Component: t.c.id, Error: workerDied}
	for id, c := range slices.Backward(t.w.owners) {
		if t.w.placement[id] == worker && c.id > t.c.id && slices.Contains(c.spouts, t.c.spouts[0]) {
			cause.Component = c.id
		}
	}
	return cause
}

func (s *source[T]) begin(epoch, seq uint64) {
	s.epoch, s.epochs, s.roots.tail, s.roots.head = epoch-1, nil, seq, seq
	s.beginEpoch()
	if s.w.newcomer() {
		s.skipTo(epoch, false)
		// How the roots that are gone were spread over the epochs is not known, so each counts them all.
		gone := perfguard.Tally{Roots: s.gone, Shortfall: float64(s.gone), Uncounted: !s.c.Source.Resumes}
		s.announceSettled(wire.Settled{Epoch: epoch - 1, Report: perfguard.Report{Roots: gone}})
		s.announceFloor(seq)
		if s.w.succession.lostFirst { // the sinks may have had that report from the newcomer before
			s.accountOf(epoch).books.Tally = gone
		}
	}
}

func (s *source[T]) rejoined(worker int) {
	s.postponedTo = s.w.unreachedEpoch()
	maps.DeleteFunc(s.pausers, func(id wire.TaskID, _ struct{}) bool { return s.w.placement[id] == worker })
	if cause := s.lostWith(worker); cause.Component != s.c.id && s.roots.inFlight > 0 {
		for i := range s.roots.cohorts.len() {
			s.giveUpAll(&s.roots.cohorts.all()[i], cause)
		}
		s.afterSettling()
	}
	if slices.ContainsFunc(s.c.downstream, func(c *component) bool { return c.keepsWork() && s.w.runsIn(c, worker) }) {
		s.forfeitUncommitted()
	}
	s.announceAgain(worker, s.roots.head)
	for _, m := range s.reported.all() {
		s.tellShadows(m)
	}
}

// keepsWork reports whether the work of roots that have finished may go with a task of the component.
func (c *component) keepsWork() bool {
	return c.Calls.Stateful || c.Calls.Gathers || c.Calls.Shadow > 0
}

func (w *Worker) runsIn(c *component, worker int) bool {
	return slices.Contains(w.placement[c.first:][:c.Parallelism], worker)
}

// forfeitUncommitted counts 0 in the run's level for the roots that have finished since the checkpoint.
// They keep their outcomes.
func (s *source[T]) forfeitUncommitted() {
	var since perfguard.Tally
	for _, m := range s.reported.all() {
		if m.Epoch > s.w.saver.committed.Load() {
			since = since.Plus(m.Roots)
		}
	}
	for i := range s.epochs {
		since = since.Plus(s.epochs[i].books.Tally)
	}
	total := &s.total.Tally
	total.Shortfall = min(total.Shortfall+float64(since.Roots)-since.Shortfall, float64(total.Roots))
}

// announceAgain tells a new deadline bolt not to wait for the TTuples that its predecessor had.
func (t *task) announceAgain(worker int, next uint64) {
	if worker == timekeeper {
		t.announceFloor(next)
	}
}

func (g *gate[In, Acc, Out]) begin(epoch, seq uint64) {
	g.in.marks.startAt(epoch)
	g.floor, g.next = seq, seq
	if g.w.newcomer() {
		g.skipTo(epoch, false)
		g.announceFloor(seq)
	}
}

func (g *gate[In, Acc, Out]) rejoined(worker int) {
	if slices.Contains(g.w.hosts[g.c.id], worker) {
		for seq, f := range g.forks {
			g.miss(&f.header, f.epoch, g.lostWith(worker))
			g.decide(seq, f)
		}
	}
	g.announceAgain(worker, g.next)
}

func (p *pair[In, Out]) begin(epoch, _ uint64) {
	p.in.marks.startAt(epoch)
	if p.shadow != nil {
		p.shadow.begin(epoch)
	}
	if p.w.newcomer() && !p.hadFinished {
		lost := perfguard.Span{First: p.c.lostFrom(p.w.restored), Last: epoch - 1}
		if p.w.succession.lostFirst {
			lost.Last = epoch
		}
		p.lost = p.lost.Cover(lost)
	}
	p.tickFrom, p.endFrom = cmp.Or(p.unticked, epoch), epoch
	p.replay.owed = p.w.frontiers.of(p.id).Emission
	p.skipTo(epoch, true)
}

func (p *pair[In, Out]) rejoined(worker int) {
	if p.shadow != nil && p.shadow.full {
		p.shadow.tellSpouts()
	}
	if p.asking != nil && worker == timekeeper {
		*p.asking, p.asking = questions{}, nil
	}
}
