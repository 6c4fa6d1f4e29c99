package ingest

import (
	"time"

	"github.com/gale-stream/gale/deadline"
)

// admitBy returns until when the tuples of an arrival are worth admitting.
func (f *Feed[T]) admitBy(a *Arrival) deadline.Instant {
	if !f.cfg.Source.Live || a.Within == 0 || a.Notice != nil {
		return deadline.Never
	}
	return a.At.Add(f.window.Patience(f.cfg.Source.LessMargin(a.Within)))
}

// Shed drops the tuples that could no longer finish in time, and applies the notices at the front of the
// backlog. It reports whether the backlog has become shorter.
//
// Such tuples are nearly always at the front. The rest is swept less often, for tuples that brought their own timing.
func (f *Feed[T]) Shed(now deadline.Instant) bool {
	f.now = now
	if f.inFlight == 0 {
		f.window.Idle(now)
	}
	before := f.backlog.Len()
	for f.backlog.Len() > 0 && !f.CutDue(now) && !f.host.Halted() {
		a, values := f.backlog.front()
		if !f.clearFront(a, values) {
			break
		}
		f.backlog.drop(len(values))
	}
	if now >= f.sweepAt {
		f.sweep()
	}
	return f.backlog.Len() < before
}

// clearFront deals with the oldest arrival, unless it has yet to be admitted, and reports whether it did.
func (f *Feed[T]) clearFront(a *Arrival, values []T) bool {
	switch {
	case a.Notice != nil:
		f.applyNotice(a)
		return true
	case a.Priority > 0:
		return f.clearUrgent(a, values)
	}
	return f.shedIfHopeless(a, f.epochs.current, values)
}

func (f *Feed[T]) sweep() {
	f.sweepAt = deadline.Never
	if f.cfg.Rereads { // a root beyond the checkpoint's position must not be in its ledger
		return
	}
	f.backlog.deleteFunc(func(a *Arrival, values []T) bool {
		if a.Priority > 0 {
			return false
		}
		shed := f.shedIfHopeless(a, f.epochs.current, values)
		if !shed {
			f.sweepAt = min(f.sweepAt, f.admitBy(a))
		}
		return shed
	})
	// A sweep takes time, so the longer the backlog, the rarer.
	f.sweepAt = max(f.sweepAt, f.now.Add(minSweepGap+time.Duration(f.backlog.Len())*time.Microsecond))
}

func (f *Feed[T]) shedIfHopeless(a *Arrival, epoch uint64, values []T) bool {
	if f.admitBy(a) >= f.now {
		return false
	}
	f.partitions.Shed(a.First, len(values), f.now)
	f.host.Shed(a, epoch, values)
	return true
}

func (f *Feed[T]) applyNotice(a *Arrival) {
	span := f.partitions.Pass(a.end() - 1)
	if a.Notice.Records == 0 { // it says nothing of event time
		f.advance(&span, 1)
	} else {
		f.movePast(&span, 1)
	}
	if a.Notice.Forget {
		f.partitions.Forget(a.Notice.Partition)
		e := f.epochs.of(f.epochs.current)
		e.Forgotten = append(e.Forgotten, a.Notice.Partition)
	}
	f.host.Notify(a, span.ID())
}
