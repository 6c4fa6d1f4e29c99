package source

import (
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

// accounts is a spout task's record of how its roots ended.
type accounts struct {
	// total is of all roots that have ended, and settled of those in settled epochs.
	total, settled checkpoint.Books
	// records counts the roots that never were tuples, and foreseen those that expired ahead of their deadline.
	records, foreseen uint64
	latency           stats.Recorder
	// open holds the epochs from first on, which have not been settled.
	first uint64
	open  []account
	// reported holds what shadowed sinks have been told since the latest commit, and at least the last
	// report. A dead sink's replacement is told again.
	reported queue.FIFO[wire.Settled]
}

// account is of one epoch.
type account struct {
	books checkpoint.Books
	// gap is the part of the books' tally that counts only against aggregates.
	gap perfguard.Tally
}

// report returns what shadowed sinks are told of the epoch.
func (a *account) report() perfguard.Report {
	rest := a.books.Tally
	rest.Roots, rest.Shortfall = rest.Roots-a.gap.Roots, rest.Shortfall-a.gap.Shortfall
	rest.Uncounted = rest.Uncounted && !a.gap.Uncounted
	return perfguard.Report{Roots: rest, Gap: a.gap}
}

func (a *accounts) of(epoch uint64) *account {
	for epoch >= a.first+uint64(len(a.open)) {
		a.open = append(a.open, account{})
	}
	return &a.open[epoch-a.first]
}

// enter counts the outcome of some roots, with their latency.
func (a *accounts) enter(v *lineage.Verdict, epoch, roots uint64) {
	a.total.Enter(v.Outcome, v.Level, v.Component, roots)
	a.of(epoch).books.Enter(v.Outcome, v.Level, v.Component, roots)
	a.latency.Record(v.Latency, roots)
	if v.Foreseen {
		a.foreseen += roots
	}
}

// missRecords counts records that yielded no tuple as missed roots, and returns their tally. Their number
// is negative if it is unknown.
func (a *accounts) missRecords(cause wire.Cause, epoch uint64, records int64) perfguard.Tally {
	roots := uint64(max(records, 0))
	a.records += roots
	a.total.Enter(cause.Outcome, 0, cause.Component, roots)
	a.of(epoch).books.Enter(cause.Outcome, 0, cause.Component, roots)
	if records < 0 {
		a.lostUncounted(epoch)
	}
	return perfguard.Tally{Roots: roots, Shortfall: float64(roots), Uncounted: records < 0}
}

// lostUncounted records that an unknown number of roots is missing from an epoch.
func (a *accounts) lostUncounted(epoch uint64) {
	a.total.Tally.Uncounted, a.of(epoch).books.Tally.Uncounted = true, true
}

// settleOldest closes the account of the oldest open epoch, and returns its report.
func (a *accounts) settleOldest() perfguard.Report {
	oldest := a.of(a.first)
	a.settled.Add(&oldest.books)
	a.first, a.open = a.first+1, a.open[1:]
	return oldest.report()
}

// maxReported bounds the reports that are kept while nothing commits.
const maxReported = 4096

// keepReport adds to reported, and drops the reports that no sink's replacement needs.
func (a *accounts) keepReport(m wire.Settled, saver *recovery.Saver) {
	for a.reported.Len() > 0 && (!saver.On || a.reported.All()[0].Epoch <= saver.Committed()) {
		a.reported.Drop(1)
	}
	if a.reported.Len() == maxReported {
		a.reported.Drop(1)
		oldest := &a.reported.All()[0]
		oldest.Alone, oldest.Roots.Uncounted = false, true
	}
	a.reported.Push(m)
}

// forfeit counts 0 in the run's level for the roots that have finished in the epochs after committed, up
// to current. They keep their outcomes.
func (a *accounts) forfeit(committed, current uint64) {
	var since perfguard.Tally
	for _, m := range a.reported.All() {
		if m.Epoch > committed {
			since = since.Plus(m.Roots)
		}
	}
	for epoch := a.first; epoch <= current; epoch++ {
		since = since.Plus(a.of(epoch).books.Tally)
	}
	total := &a.total.Tally
	total.Shortfall = min(total.Shortfall+float64(since.Roots)-since.Shortfall, float64(total.Roots))
}
