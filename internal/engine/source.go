package engine

import (
	"context"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/admission"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/spec/rank"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/spout"
)

const (
	// maxBacklog is how many tuples of a live source wait for admission before Emit blocks.
	maxBacklog = 1 << 16
	// drainWait is how long a spout has to return from Next once its context has ended.
	drainWait = time.Second
	// closeLimit is how long it has to return from Close.
	closeLimit = 30 * time.Second
)

// Spout is the [Part] of a spout.
type Spout[T any] struct {
	New func() spout.Spout[T]
	// EventTime, if set, gives the time that watermarks follow.
	EventTime  func(T) time.Time
	Watermarks Watermarks
	Mappings   []rank.Mapping[T]
}

func (part *Spout[T]) newRole(t *task) role {
	s := &source[T]{
		task: t, part: part, pausers: map[wire.TaskID]struct{}{},
		out:    newRelay[T](t, spec.MainOutput),
		missed: newRelay[spout.Root[T]](t, spec.MissedOutput),
	}
	s.intake.t, s.intake.room, s.intake.taken.L = t, 1, &s.intake.mu
	s.parts.init(t.c.Name, &part.Watermarks)
	s.intake.parts, s.intake.dating.eventTime = &s.parts, part.EventTime
	s.bottleneck, s.oldest, s.ageing = t.c.id, deadline.Never, t.w.newAgeing()
	return s
}

// source is the role of a spout: it admits tuples as roots, cuts them into epochs, and owns them.
type source[T any] struct {
	*task
	part     *Spout[T]
	user     spout.Spout[T]
	observer *observer[T] // nil unless the spout is an Observer
	acker    *acker       // nil unless the spout is a Committer
	closed   bool
	out      *relay[T]
	missed   *relay[spout.Root[T]]

	intake  intake[T]
	backlog arrivals[T]
	overtaking[T]
	// taken counts the tuples that have come into the backlog, and takenIn is the epoch of the latest.
	taken, takenIn uint64
	parts          partitions
	bookmark
	// repeats holds the lost roots that are to be emitted again.
	repeats fifo[repeat[T]]
	// earlier is how an earlier run of the task has ended, if this one is to read nothing for that.
	earlier wire.End
	// resumes is set if a later run goes on from the task's last epoch.
	resumes bool
	// undecoded counts the source's first records, as far as they have all failed, and firstFault says why.
	undecoded  uint64
	firstFault string
	// recordless counts the notices that stand for no record.
	recordless uint64
	// sweepAt is when a tuple anywhere in the backlog may have to be shed.
	sweepAt deadline.Instant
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
	samples
}

func (s *source[T]) open(ctx context.Context) error {
	user := s.part.New()
	if user == nil {
		return errNilInstance
	}
	if err := s.checkOptions(user); err != nil {
		return err
	}
	if opener, ok := user.(spout.Opener); ok {
		if err := opener.Open(ctx, s.info()); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.user = user
	if observer, ok := user.(spout.Observer[T]); ok {
		s.observer = newObserver(s.task, observer)
	}
	s.roots.keepValues = s.observer != nil || len(s.missed.out) > 0 || s.c.Source.Shown || s.c.Source.AtLeastOnce
	if committer, ok := user.(spout.Committer); ok && s.c.Source.Resumes {
		s.acker = newAcker(s.task, committer)
	}
	return nil
}

// start starts calling Next.
func (s *source[T]) start() {
	s.window = admission.NewWindow(s.c.Source.Deadline-s.c.Source.Margin, s.c.Source.Live, s.now)
	if s.c.app != nil && s.c.Source.Live && s.c.Source.Deadline > 0 {
		s.window.Pool()
	}
	s.leave = s.w.enlist()
	s.parts.start(maps.Keys(s.kept), s.w.restored > 0 || s.w.newcomer(), s.now)
	if s.acker != nil {
		s.w.goroutines.Go(s.acker.run)
	}
	if s.acker != nil && s.how.CommitsAtEnd && s.index == 0 {
		s.w.log.Warn("records are acknowledged only when the run ends, since it keeps its state in memory alone; give --state", "component", s.c.Name)
	}
	if s.observer != nil {
		s.w.goroutines.Go(func() { s.watchExit(s.observer.run) })
	}
	var clock func() time.Time
	if s.c.Source.Live {
		clock = s.w.clock.hostTime
	}
	s.intake.source = call.NewSource(s.reading(), clock, &s.intake)
	if s.earlier = s.w.endOf(s.id); s.hadFinished {
		s.earlier = wire.Finished
	}
	go func(leave func(), from spout.Positions, how spout.Resumption, earlier wire.End) {
		defer leave()
		s.watchExit(func() { s.intake.read(s.reading(), s.user, from, how, earlier) })
	}(s.leave, s.from, s.how, s.earlier)
}

func (s *source[T]) step() bool {
	if s.leave == nil {
		s.start()
	}
	s.readClock()
	if s.cutDue() {
		s.cut(false)
		s.beginEpoch()
		s.reportSettled(false)
		return true
	}
	s.refill()
	shed, admitted := s.shed(), s.repeat() || s.admit()
	s.noteRefusal(admitted)
	if s.exhausted && s.backlog.len()+s.repeats.len()+s.roots.inFlight+s.asides.waiting.len() == 0 {
		if s.undecoded > 0 && s.undecoded+s.recordless == s.taken && s.intake.sawEOF() {
			s.haltUndecoded()
		}
		if s.halted {
			return false
		}
		s.cut(true)
		s.reportSettled(true)
		s.close()
	}
	return shed || admitted
}

func (s *source[T]) alarm() deadline.Instant {
	if s.backlog.len() == 0 {
		return s.cutAt
	}
	a, _ := s.backlog.front()
	at := min(s.sweepAt, s.patience(a).Add(1))
	if s.passed() < s.accountOf(s.epoch).reach { // the cut waits for the backlog
		return at
	}
	return min(at, s.cutAt)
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
	if s.reading().Err() == nil || !s.intake.stuck() {
		s.overdue = 0
	} else if s.overdue += elapsed; s.overdue >= drainWait {
		s.w.log.Debug("the spout has not returned from Next, and is left behind", "component", s.c.Name)
		if s.intake.source.Holding() {
			s.w.log.Warn("what the spout had emitted in that call is lost, and not in the ledger", "component", s.c.Name)
			s.total.Tally.Uncounted, s.accountOf(s.epoch).books.Tally.Uncounted = true, true
		}
		s.leave()
		s.intake.end()
	}
	if s.reading().Err() != nil && !s.exhausted {
		return min(s.expireSilent(), s.now.Add(patrolEvery))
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
		if s.observer != nil {
			if err := s.observer.finish(); err != nil {
				s.abort(fmt.Errorf("closing %s: %w", s.c.Name, err))
			}
		}
		if s.acker != nil {
			<-s.acker.done
		}
		hung := time.AfterFunc(closeLimit, func() { s.w.fail(fmt.Errorf("closing %s: it had not returned after %v", s.c.Name, closeLimit)) })
		defer hung.Stop()
		s.closeUser(func(c io.Closer) {
			if err := guard.Call(c.Close); err != nil {
				s.abort(fmt.Errorf("closing %s: %w", s.c.Name, err))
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
