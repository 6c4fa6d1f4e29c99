package engine

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/admission"
	"github.com/gale-stream/gale/internal/call"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology/spec"
)

const (
	// maxBacklog is how many tuples of a live source wait for admission before Emit blocks.
	maxBacklog = 1 << 16
	// drainWait is how long a spout has to return from Next once its context has ended.
	drainWait = time.Second
)

// Spout is the [Part] of a spout.
type Spout[T any] struct {
	New func() spout.Spout[T]
}

func (part *Spout[T]) newRole(t *task) role {
	s := &source[T]{
		task: t, part: part, pausers: map[wire.TaskID]struct{}{},
		out:    newOutlet[T](t, spec.MainOutput),
		missed: newOutlet[spout.Root[T]](t, spec.MissedOutput),
	}
	s.intake.t, s.intake.room, s.intake.taken.L = t, 1, &s.intake.mu
	s.bottleneck, s.oldest = t.c.id, deadline.Never
	return s
}

// source is the role of a spout: it admits tuples as roots, cuts them into epochs, and owns them.
type source[T any] struct {
	*task
	part     *Spout[T]
	user     spout.Spout[T]
	observer spout.Observer[T]
	closed   bool
	out      outlet[T]
	missed   outlet[spout.Root[T]]

	intake  intake[T]
	backlog arrivals[T]
	// exhausted is set once the intake has ended and been emptied into the backlog.
	exhausted bool
	// leave tells the worker not to wait for the goroutine that calls Next. It is nil before that starts.
	leave   func()
	overdue time.Duration // how long Next has outstayed a drain

	window  admission.Window
	pausers map[wire.TaskID]struct{}
	roots   roots[T]
	tickets []wire.Ticket // scratch
	// epoch is the one that roots are admitted to, and cutAt when it ends.
	epoch uint64
	cutAt deadline.Instant
	accounts
}

func (s *source[T]) open(ctx context.Context) error {
	user := s.part.New()
	if opener, ok := user.(spout.Opener); ok {
		if err := opener.Open(ctx, s.info()); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.user = user
	s.observer, _ = user.(spout.Observer[T])
	s.roots.keepValues = s.observer != nil || len(s.missed) > 0
	return nil
}

// start starts calling Next.
func (s *source[T]) start() {
	s.window = admission.NewWindow(s.c.Source.Deadline-s.c.Source.Margin, s.c.Source.Live, s.now)
	s.leave = s.w.enlist()
	if s.w.hasEnded(s.id) {
		s.leave()
		s.intake.end()
		return
	}
	go func(leave func()) {
		defer leave()
		s.intake.read(s.w.reading, s.user)
	}(s.leave)
}

func (s *source[T]) step() bool {
	if s.leave == nil {
		s.start()
	}
	s.readClock()
	if s.now >= s.cutAt {
		s.endEpoch(s.epoch, false, perfguard.Damage{}, false)
		s.beginEpoch()
		s.reportSettled(false)
		return true
	}
	s.refill()
	shed, admitted := s.shed(), s.admit()
	if s.exhausted && s.backlog.len() == 0 && s.roots.inFlight == 0 {
		s.endEpoch(s.epoch, true, perfguard.Damage{}, false)
		s.reportSettled(true)
		s.close()
	}
	return shed || admitted
}

func (s *source[T]) refill() {
	// A waiting source reads only a little ahead, so that a drain is soon over.
	most, room := 1, min(s.window.Size(), 2*maxBatch)
	if s.c.Source.Live {
		most, room = maxBacklog, maxBacklog/4
	}
	if s.backlog.len() < most && !s.exhausted {
		var n int
		n, s.exhausted = s.intake.take(&s.backlog, room)
		s.ledger.Emitted += uint64(n)
	}
}

// patience returns until when a tuple in the backlog is worth admitting.
func (s *source[T]) patience(a *arrival) deadline.Instant {
	if !s.c.Source.Live || a.within == 0 {
		return deadline.Never
	}
	return a.at.Add(s.window.Patience(a.within - s.c.Source.Margin))
}

// shed drops tuples from the front of the backlog that could no longer finish in time.
func (s *source[T]) shed() (some bool) {
	for s.backlog.len() > 0 {
		a, values := s.backlog.front()
		if s.patience(a) >= s.now {
			break
		}
		v := verdict{
			Cause:   wire.Cause{Outcome: perfguard.Shed, Component: s.bottleneck, Error: "it could not have finished in time"},
			latency: max(s.now.Sub(a.at), a.within),
		}
		if a.stale {
			v.Component, v.Error = s.c.id, "it was emitted after its deadline"
		}
		s.account(&v, s.epoch, len(values))
		for i := 0; s.roots.keepValues && i < len(values); i++ {
			s.tell(values[i], &v)
		}
		s.backlog.drop(len(values))
		some = true
	}
	return some
}

// admit makes roots of as many tuples as there is room for.
func (s *source[T]) admit() bool {
	if s.backlog.len() == 0 || len(s.pausers) > 0 || s.w.paused() || s.blocked() {
		return false
	}
	most := min(s.backlog.len(), maxBatch, s.roots.room())
	if room := s.window.Size() - s.roots.inFlight; room < most {
		s.window.Limited()
		most = room
	}
	admitted := 0
	for admitted < most {
		a, values := s.backlog.front()
		if s.patience(a) < s.now {
			break
		}
		values = values[:min(len(values), most-admitted)]
		s.emit(a, values)
		s.backlog.drop(len(values))
		admitted += len(values)
	}
	return admitted > 0
}

// emit makes one cohort of the values, and sends them.
func (s *source[T]) emit(a *arrival, values []T) {
	c := cohort{epoch: s.epoch, started: s.now, admitted: s.now, finished: s.now, deadline: deadline.Never}
	if s.c.Source.Live {
		c.started = a.at
	}
	if a.within > 0 {
		c.deadline = c.started.Add(a.within - s.c.Source.Margin)
	}
	terms := wire.Terms{
		Deadline: c.deadline, Hard: s.c.Source.Live && a.within > 0, Level: 1,
		Owner: s.id, Source: s.c.id, Trail: wire.Trail{Slowest: s.c.id},
	}
	if terms.Hard {
		s.oldest = min(s.oldest, c.deadline)
	}
	s.tickets = s.tickets[:0]
	for i := range uint64(len(values)) {
		s.tickets = append(s.tickets, wire.Ticket{Seq: s.roots.head + i, Share: wire.Whole})
	}
	s.roots.add(c, values, wire.Whole)
	s.accountOf(s.epoch).inFlight += len(values)
	s.record(c.deadline, s.roots.tail, s.tickets...)
	s.out.pass(s.task, &terms, s.epoch, &call.Emits[T]{Values: values}, s.tickets...)
}

func (s *source[T]) alarm() deadline.Instant {
	if s.backlog.len() == 0 {
		return s.cutAt
	}
	a, _ := s.backlog.front()
	return min(s.cutAt, s.patience(a).Add(1))
}

func (s *source[T]) pause(m *wire.Pause) {
	if m.Full {
		s.pausers[m.From], s.bottleneck = struct{}{}, s.w.owners[m.From].id
	} else {
		delete(s.pausers, m.From)
	}
}

func (s *source[T]) patrol(elapsed time.Duration) deadline.Instant {
	if s.leave == nil {
		return deadline.Never
	}
	if s.w.reading.Err() == nil || !s.intake.stuck() {
		s.overdue = 0
	} else if s.overdue += elapsed; s.overdue >= drainWait {
		s.w.log.Debug("the spout has not returned from Next, and is left behind", "component", s.c.Name)
		s.leave()
		s.intake.end()
	}
	return s.expireSilent()
}

// close ends a task whose roots all have their outcomes. Close may be slow, so it is not called
// on the executor.
func (s *source[T]) close() {
	s.flush()
	s.finished = true
	leave := s.w.enlist()
	go func() {
		defer leave()
		s.closeUser(func(c io.Closer) {
			if err := protect(c.Close); err != nil {
				s.w.fail(fmt.Errorf("closing %s: %w", s.c.Name, err))
			}
		})
		s.w.taskFinished()
	}()
}

func (s *source[T]) closeUser(with func(io.Closer)) {
	s.mu.Lock()
	closer, ok := s.user.(io.Closer)
	first := !s.closed
	s.closed = true
	s.mu.Unlock()
	if ok && first {
		with(closer)
	}
}

func (s *source[T]) stop() {
	s.closeUser(func(c io.Closer) { s.w.closeQuietly(s.task, c) })
}

func (s *source[T]) unblock() { s.intake.end() }
