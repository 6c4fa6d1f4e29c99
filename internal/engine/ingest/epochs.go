package ingest

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
)

// Epoch is one spout task's part of an epoch.
type Epoch struct {
	Number uint64
	// Last is set if the spout's input ends with it.
	Last bool
	// Positions and Passed, which counts records, say how far a spout that resumes had come when the epoch was cut.
	// Positions is nil if they must not move, because lost roots have yet to be admitted again.
	Positions map[string]wire.Position
	Passed    uint64
	// Forgotten holds the partitions that have gone in the epoch.
	Forgotten []string

	inFlight int
	// overtaken is the ordinal after the last of its roots that left the backlog out of turn.
	overtaken uint64
}

// epochs holds the epochs that have not been settled.
type epochs struct {
	// open holds them in order, up to the current epoch and any later ones that have roots already.
	open []Epoch
	// current is the epoch that roots are admitted to, and cutAt when it ends.
	current uint64
	cutAt   deadline.Instant
	// postponedTo is no earlier than the first epoch of any replacement, to which that moves the tuples of earlier ones.
	postponedTo uint64
	// Positions do not move in the epochs before heldUntil.
	heldUntil uint64
	// base is the epoch at whose end the topology's clock stood at 0.
	base uint64
}

func (e *epochs) of(epoch uint64) *Epoch { return &e.open[epoch-e.open[0].Number] }

func (e *epochs) extendTo(epoch uint64) {
	for next := e.open[len(e.open)-1].Number + 1; next <= epoch; next++ {
		e.open = append(e.open, Epoch{Number: next})
	}
}

// earlyInFlight counts the roots of later epochs. They may be waiting for the current epoch to end, so
// they must not keep the rest of it out of the window.
func (e *epochs) earlyInFlight() (roots int) {
	for i := len(e.open) - 1; e.open[i].Number > e.current; i-- {
		roots += e.open[i].inFlight
	}
	return roots
}

// mustCut reports whether the window is to let through all that the end of the current epoch waits for. Roots that
// a replacement has moved to a later epoch fill the window, and may themselves be waiting for that end.
func (e *epochs) mustCut(now deadline.Instant) bool {
	return e.current < e.postponedTo && now >= e.cutAt
}

// BeginAt sets the first epoch. Epochs end by the topology's clock, which stood at 0 at the end of the
// epoch base, so all spouts cut together.
func (f *Feed[T]) BeginAt(epoch, base uint64) {
	f.epochs.open, f.epochs.current, f.epochs.base = []Epoch{{Number: epoch}}, epoch, base
	f.epochs.cutAt = deadline.Instant(epoch-base) * deadline.Instant(f.length(epoch))
}

// After a rewind, results should come again without waiting for a whole epoch. So the first shortEpochs are
// shorter by the factor shortening, but no shorter than minShort.
const (
	shortEpochs, shortening = 16, 8
	minShort                = 100 * time.Millisecond
)

func (f *Feed[T]) length(epoch uint64) time.Duration {
	if f.cfg.Rewound && epoch <= f.epochs.base+shortEpochs {
		return min(f.cfg.Epoch, max(f.cfg.Epoch/shortening, minShort))
	}
	return f.cfg.Epoch
}

// Epoch returns the epoch that roots are admitted to.
func (f *Feed[T]) Epoch() uint64 { return f.epochs.current }

// CutAt returns when the current epoch's time is up.
func (f *Feed[T]) CutAt() deadline.Instant { return f.epochs.cutAt }

// Unsettled returns the oldest epoch that has not been both cut and settled. The input must not have ended.
func (f *Feed[T]) Unsettled() uint64 { return f.epochs.open[0].Number }

// Postponed records that a replacement may have moved tuples in flight to a later epoch, up to the given one.
func (f *Feed[T]) Postponed(epoch uint64) { f.epochs.postponedTo = epoch }

// CutWaits reports whether the current epoch cannot be cut until more of the backlog has been admitted or shed.
func (f *Feed[T]) CutWaits() bool { return f.Passed() < f.epochs.of(f.epochs.current).overtaken }

// CutDue reports whether the current epoch is to be cut before anything more leaves the backlog.
func (f *Feed[T]) CutDue(now deadline.Instant) bool { return now >= f.epochs.cutAt && !f.CutWaits() }

// Cut ends the current epoch, and begins the next unless the input has ended.
func (f *Feed[T]) Cut(last bool) {
	f.partitions.Pass(f.Passed())
	all := &f.epochs
	e := all.of(all.current)
	if f.cfg.Source.Resumes {
		e.Positions, e.Passed = f.partitions.Positions(), f.partitions.Passed()
	}
	e.Last = last
	if !last {
		all.current, all.cutAt = all.current+1, all.cutAt.Add(f.length(all.current+1))
		all.extendTo(all.current)
	}
}

// NextSettled removes the oldest epoch, if it has been cut and all its roots have their outcomes.
func (f *Feed[T]) NextSettled() (e Epoch, ok bool) {
	all := &f.epochs
	if len(all.open) == 0 {
		return e, false
	}
	if oldest := &all.open[0]; oldest.inFlight > 0 || oldest.Number >= all.current && !oldest.Last {
		return e, false
	}
	e, all.open = all.open[0], all.open[1:]
	if e.Number < all.heldUntil {
		e.Positions = nil
	}
	return e, true
}
