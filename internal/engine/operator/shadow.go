package operator

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

// shadow stands between a shadowed sink and its input. It holds results until their epoch is settled,
// seals them with their levels, and keeps them until they have been released.
type shadow struct {
	task *task.Task
	part *Bolt
	// store holds the time at which each result came. unsealed holds their values, by epoch and in the same order.
	store    perfguard.Store[deadline.Instant]
	unsealed map[uint64]*held
	// reports gathers how each epoch's roots have ended. Like the store's sources, they are parallel
	// to the component's spouts.
	reports   queue.Barrier[reportsBySpout]
	reporters map[wire.TaskID]reporter
	// forgotten is the latest epoch that has been counted 0 because a bolt upstream has forgotten it.
	forgotten uint64

	// sealed holds the settled epochs that have not been released, and waiting counts their results.
	sealed  queue.FIFO[*sealedEpoch]
	waiting int
	// bytes is the memory of all results.
	bytes int
	full  bool
	waits stats.Recorder
	// failures is the task's count of failed aggregates as of the latest release, and dropped is set once
	// the sink has failed on a result.
	failures uint64
	dropped  bool
	overlap  overlap
	// released is the event time of the latest epoch whose release has begun.
	released eventTime
}

// reporter is a spout task's number in the barrier, and its spout's number among the sink's spouts.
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

// overlap accounts for live tuples that have overtaken the end of an epoch at a bolt upstream. They may be in
// that epoch's aggregates. So if one of those is lost, their own epochs lose work too.
type overlap struct {
	// ahead is the latest epoch that such tuples were of, and lostThrough what that was at the latest loss.
	ahead, lostThrough uint64
	lasting            perfguard.Damage
}

// lose records that aggregates of an epoch have been withheld, have failed, or have suffered the given damage.
func (o *overlap) lose(d perfguard.Damage, epoch uint64) {
	if o.lostThrough < epoch {
		o.lasting = perfguard.Damage{}
	}
	if d.Lasting {
		o.lasting = o.lasting.Beside(d)
	}
	o.lostThrough = o.ahead
}

func (o *overlap) damageTo(epoch uint64) (d perfguard.Damage) {
	if epoch <= o.lostThrough {
		d = o.lasting
		d.From = epoch
	}
	return d
}

// held is the values of one epoch's results, and their memory.
type held struct {
	values column.Column
	bytes  int
}

// sealedEpoch is a settled epoch. Its results have their levels, and are on their way out.
type sealedEpoch struct {
	bolt.Epoch
	at eventTime
	held
	results []perfguard.Result[deadline.Instant]
	next    int // the first that has not left
	// object holds the results in the checkpoints. It belongs to the saver.
	object checkpoint.Object
}

func newShadow(t *task.Task, part *Bolt) *shadow {
	s := &shadow{task: t, part: part, reporters: map[wire.TaskID]reporter{}, unsealed: map[uint64]*held{}}
	for n, c := range t.Component.Spouts {
		source := perfguard.Source{Guarantee: c.Source.Guarantee, Recalled: t.Component.Recalled&c.Origins != 0, Rereadable: c.Source.Rereadable()}
		if t.Component.Aside && !c.Source.Halts { // a log is wanted most when answers are missing
			source.Guarantee = 0
		}
		s.store.Sources = append(s.store.Sources, source)
		for i := range c.Parallelism {
			s.reporters[c.Task(i)] = reporter{sender: len(s.reporters), spout: n}
		}
	}
	s.store.Volatile = t.Component.Volatile
	s.reports = queue.NewBarrier(len(s.reporters), reportsBySpout.plus)
	return s
}

// begin sets the first epoch. With checkpoints, spouts tell a replacement of all epochs since the last.
func (s *shadow) begin(epoch uint64) {
	if env := s.task.Env; env.Saver.On {
		epoch = env.Origin.Restored + 1
	}
	s.reports.StartAt(epoch)
}

// hold keeps a tuple until its epoch is settled, or fails it if it would stop a checkpoint.
func (s *shadow) hold(a *attempt) {
	if saver := s.task.Env.Saver; s.part.Results.Vet != nil && saver.On && saver.Store != nil {
		v := &vetting{shadow: s, attempt: *a}
		v.attempt.values, v.attempt.at = column.Copy(a.values, a.at, a.at+1), 0
		s.task.Defer(v)
		return
	}
	s.keep(a)
}

// vetting is the deferred call that learns whether a tuple can be stored, since that may run the user's methods.
type vetting struct {
	shadow  *shadow
	attempt attempt
	err     error
}

func (v *vetting) Run() { v.err = v.shadow.part.Results.Vet(v.attempt.values) }

func (v *vetting) Conclude() {
	a := &v.attempt
	if v.err != nil {
		v.shadow.task.Port.Fail(&a.header, a.epoch, fmt.Errorf("the result cannot be stored in a checkpoint: %w", v.err))
		return
	}
	v.shadow.keep(a)
}

var errShadowFull = errors.New("results were dropped, because its shadow store was full and a live spout cannot wait")

// keep puts a tuple in the store. That finishes it, as far as its root is concerned.
func (s *shadow) keep(a *attempt) {
	t, h := s.task, &a.header
	if s.full && t.Component.Aside && t.Env.Graph.Components[h.Source].Live {
		t.Port.Fail(h, a.epoch, errShadowFull)
		return
	}
	r := perfguard.Result[deadline.Instant]{
		Value: t.Now, From: a.epoch, Level: 1, Rooted: h.Owner != wire.NoOwner, Recalls: h.Recalls,
	}
	if r.Rooted {
		r.Rereadable = t.Env.Graph.Components[h.Source].Source.Rereadable()
		t.Port.Finish(&h.Terms, a.epoch, h.Ticket)
	} else {
		r.From, r.Level = h.Seq, h.Level
	}
	if a.stray {
		r.Level = 0
	}
	s.store.Hold(a.epoch, r)
	held := s.heldIn(a.epoch)
	held.values.Append(a.values, a.at, a.at+1)
	held.bytes, s.bytes = held.bytes+a.bytes, s.bytes+a.bytes
	t.Env.Activity.Note()
	s.throttle()
}

// heldIn returns the values of an epoch that has not been sealed.
func (s *shadow) heldIn(epoch uint64) *held {
	h := s.unsealed[epoch]
	if h == nil {
		h = &held{values: s.part.Types.Input.Empty()}
		s.unsealed[epoch] = h
	}
	return h
}

// unwritten counts the results that the sink has yet to be done with.
func (s *shadow) unwritten() int { return s.store.Len() + s.waiting }

// leastRoom is the memory that a store may fill, however few results it is limited to.
const leastRoom = 128 << 20

// room returns the memory at which the store is full. Results that are not weighed reach their own limit first.
func (s *shadow) room() int {
	return max(leastRoom, weight.Slight*min(s.task.Component.Calls.Shadow, math.MaxInt/weight.Slight))
}

// throttle pauses the spouts while the store is full. They go on cutting epochs, so it empties.
func (s *shadow) throttle() {
	limit, room := s.task.Component.Calls.Shadow, s.room()
	if s.full {
		limit, room = (limit+1)/2, room/2
	}
	if full := s.unwritten() >= limit || s.bytes >= room; full != s.full {
		s.full = full
		s.tellSpouts()
	}
}

// overflows reports whether the task must take no input, because that has kept coming though the spouts are paused,
// as it does from Tick. Only a release that is under way is waited for: any other may need more input first.
func (s *shadow) overflows() bool { return s.full && s.bytes/2 >= s.room() && s.releasing() != nil }

func (s *shadow) tellSpouts() {
	for id := range s.reporters {
		if s.task.Component.Aside && s.task.Env.Graph.ByTask[id].Live {
			continue
		}
		s.task.Env.Exchange.Tell(id, &wire.Control{Pause: &wire.Pause{From: s.task.ID, To: id, Full: s.full}})
	}
}

func (s *shadow) Settled(m *wire.Settled) {
	if from, ok := s.reporters[m.From]; ok && (!m.Alone || m.Epoch-1 <= s.reports.Through(from.sender)) {
		s.reports.Report(from.sender, m.Epoch, m.Last, reportsBySpout{from.spout: m.Report})
	}
}

// seal gives the results of an epoch their levels, if all its roots have their outcomes, and reports whether it did.
func (s *shadow) seal(e bolt.Epoch, at eventTime, summary wire.Summary) bool {
	c, origin := s.task.Component, s.task.Env.Origin
	for s.reports.Open() <= e.Number {
		if !s.reports.Reached() {
			return false
		}
		epoch, damage := s.reports.Open(), summary.Damage
		if epoch < e.Number { // what happened to it was known only to the task that this one replaces
			damage = perfguard.Damage{From: c.LostFrom(origin.Restored), Loss: 1, Lasting: true}
		}
		s.forget(summary.Forgotten)
		reports, _ := s.reports.Peek()
		for i, source := range c.Spouts {
			s.store.Sources[i].Settle(epoch, reports[i], damage.Beside(s.overlap.damageTo(epoch)), summary.Uses.Of(source.Origins))
		}
		if epoch <= s.overlap.lostThrough {
			s.store.Forfeit(epoch)
		}
		s.reports.Pass()
	}
	results := s.store.Take(e.Number)
	if s.haltIfShort() {
		return false
	}
	s.overlap.ahead = max(s.overlap.ahead, summary.Ahead)
	if summary.Damage.Loss > 0 || slices.ContainsFunc(s.store.Sources, func(source perfguard.Source) bool { return source.Short }) {
		s.overlap.lose(summary.Damage, e.Number)
	}
	e.Writer, e.Missing = fmt.Sprintf("%s/%s/%d", origin.Run, c.Name, s.task.Index), s.store.Missing()
	s.sealed.Push(&sealedEpoch{Epoch: e, at: at, results: results, held: *s.heldIn(e.Number)})
	delete(s.unsealed, e.Number)
	s.waiting += len(results)
	return true
}

// forget counts 0 for the epochs up to the given one.
func (s *shadow) forget(through uint64) {
	if through <= s.forgotten {
		return
	}
	s.forgotten = through
	for i := range s.store.Sources {
		source := &s.store.Sources[i]
		source.Resume(source.History().Without(perfguard.Span{First: 1, Last: through}))
	}
}

// haltIfShort halts if the results just taken would be withheld for a spout that is to halt instead. Its misses
// have halted it where they happened, so what is lacking here dates from before the checkpoint.
func (s *shadow) haltIfShort() bool {
	t, sink := s.task, s.task.Component
	if t.Env.Origin.Policy != recovery.Rewind || sink.Calls.HandlesWithheld {
		return false
	}
	for i, source := range sink.Spouts {
		if s.store.Sources[i].Short && source.Source.Halts {
			t.HaltWith(func() *recovery.Halt { return recovery.HaltForEarlierLoss(source.Name, sink.Name) })
			return true
		}
	}
	return false
}
