package engine

import (
	"fmt"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/state/stored"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

// shadow stands between a shadowed sink and its input.
type shadow[In any] struct {
	t     *task
	store perfguard.Store[held[In]]
	// vet is nil if every In can be stored.
	vet stored.Vet[In]
	// reports gathers how each epoch's roots have ended. Like the store's sources, they are parallel
	// to the component's spouts.
	reports barrier[reportsBySpout]
	senders map[wire.TaskID]reporter
	// forgotten is the latest epoch that has been counted 0 because a bolt upstream has forgotten it.
	forgotten uint64
	// sealed holds the settled epochs that have not been released, and waiting counts their results.
	sealed  fifo[*sealed[In]]
	waiting int
	full    bool
	waits   stats.Recorder
	// spoiled is the task's count as of the latest release, and dropped is set once it has failed on a result.
	spoiled uint64
	dropped bool
	// released is the event time of the latest epoch whose release has begun.
	released eventTime
}

// reporter is a spout task's number in a barrier, and its spout's among the sink's.
type reporter struct{ sender, spout int }

type reportsBySpout map[int]perfguard.Report

func (r reportsBySpout) plus(other reportsBySpout) reportsBySpout {
	if r == nil {
		r = reportsBySpout{}
	}
	for spout, report := range other {
		r[spout] = r[spout].Plus(report)
	}
	return r
}

type held[In any] struct {
	value In
	since deadline.Instant
}

func newShadow[In any](t *task) *shadow[In] {
	s := &shadow[In]{t: t, vet: stored.VetFor[In](), senders: map[wire.TaskID]reporter{}}
	for n, c := range t.c.spouts {
		s.store.Sources = append(s.store.Sources, perfguard.Source{Guarantee: c.Source.Guarantee, Recalled: t.c.recalled&c.origins != 0, Rereadable: c.rereadable()})
		for i := range c.Parallelism {
			s.senders[c.task(i)] = reporter{sender: len(s.senders), spout: n}
		}
	}
	s.store.Volatile = t.c.volatile
	s.reports = newBarrier(len(s.senders), reportsBySpout.plus)
	return s
}

// begin sets the first epoch. With checkpoints, spouts tell a newcomer of all those since the last.
func (s *shadow[In]) begin(epoch uint64) {
	if w := s.t.w; w.saver.on {
		epoch = w.restored + 1
	}
	s.reports.startAt(epoch)
}

// hold keeps a tuple until its epoch is settled, or fails it if it would stop a checkpoint.
func (s *shadow[In]) hold(a *attempt[In]) {
	if saver := &s.t.w.saver; s.vet != nil && saver.on && saver.store != nil {
		s.t.asides.waiting.push(&vetting[In]{shadow: s, attempt: *a})
		return
	}
	s.keep(a)
}

// vetting is the aside that learns whether a tuple can be stored, since that may run the user's methods.
type vetting[In any] struct {
	shadow  *shadow[In]
	attempt attempt[In]
	err     error
}

func (v *vetting[In]) run() { v.err = v.shadow.vet(&v.attempt.value, nil) }

func (v *vetting[In]) conclude() {
	a := &v.attempt
	if v.err != nil {
		v.shadow.t.fail(&a.header, a.epoch, fmt.Errorf("the result cannot be stored in a checkpoint: %w", v.err))
		return
	}
	v.shadow.keep(a)
}

// keep puts a tuple in the store. That finishes it, as far as its root is concerned.
func (s *shadow[In]) keep(a *attempt[In]) {
	h := &a.header
	r := perfguard.Result[held[In]]{
		Value: held[In]{value: a.value, since: s.t.now}, From: a.epoch, Level: 1, Rooted: h.Owner != wire.NoOwner, Recalls: h.Recalls,
	}
	if r.Rooted {
		r.Rereadable = s.t.w.components[h.Source].rereadable()
		s.t.finish(&h.Terms, a.epoch, h.Ticket)
	} else {
		r.From, r.Level = h.Seq, h.Level
	}
	if a.stray {
		r.Level = 0
	}
	s.store.Hold(a.epoch, r)
	s.t.w.activity.note()
	s.throttle()
}

// unwritten counts the results that the sink has yet to be done with.
func (s *shadow[In]) unwritten() int { return s.store.Len() + s.waiting }

// throttle pauses the spouts while the store is full. They go on cutting epochs, so it empties.
func (s *shadow[In]) throttle() {
	limit := s.t.c.Calls.Shadow
	if s.full {
		limit = (limit + 1) / 2
	}
	if full := s.unwritten() >= limit; full != s.full {
		s.full = full
		s.tellSpouts()
	}
}

func (s *shadow[In]) tellSpouts() {
	for id := range s.senders {
		s.t.w.tell(id, &wire.Control{Pause: &wire.Pause{From: s.t.id, To: id, Full: s.full}})
	}
}

func (s *shadow[In]) tally(m *wire.Settled) {
	if from, ok := s.senders[m.From]; ok && (!m.Alone || m.Epoch-1 <= s.reports.through[from.sender]) {
		s.reports.report(from.sender, m.Epoch, m.Last, reportsBySpout{from.spout: m.Report})
	}
}

// settle gives the results of an epoch their levels and seals them, if all its roots have their outcomes.
func (s *shadow[In]) settle(e bolt.Epoch, at eventTime, passage wire.Summary) bool {
	for s.reports.open <= e.Number {
		if !s.reports.reached() {
			return false
		}
		epoch, damage := s.reports.open, passage.Damage
		if epoch < e.Number { // what befell it was known only to the task that this one replaces
			damage = perfguard.Damage{From: s.t.c.lostFrom(s.t.w.restored), Loss: 1, Lasting: true}
		}
		s.forget(passage.Forgotten)
		reports, _ := s.reports.peek()
		for i, c := range s.t.c.spouts {
			s.store.Sources[i].Settle(epoch, reports[i], damage, passage.Uses.Of(c.origins))
		}
		s.reports.pass()
	}
	results := s.store.Take(e.Number)
	if s.haltIfShort() {
		return false
	}
	e.Writer, e.Missing = fmt.Sprintf("%s/%s/%d", s.t.w.run, s.t.c.Name, s.t.index), s.store.Missing()
	s.sealed.push(&sealed[In]{Epoch: e, at: at, results: results})
	s.waiting += len(results)
	return true
}

// forget counts 0 for the epochs up to the given one.
func (s *shadow[In]) forget(through uint64) {
	if through <= s.forgotten {
		return
	}
	s.forgotten = through
	for i := range s.store.Sources {
		source := &s.store.Sources[i]
		source.Resume(source.History().Without(perfguard.Span{First: 1, Last: through}))
	}
}

func (p *pair[In, Out]) settled(m *wire.Settled) {
	if p.shadow != nil {
		p.shadow.tally(m)
	}
}
