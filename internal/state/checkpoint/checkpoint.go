// Package checkpoint defines what is kept of a topology at the end of an epoch, and how it is stored.
//
// Each task yields a [Piece]. A worker writes its tasks' pieces as one index, and reports that as a
// [Save]. Once all workers have saved the same epoch, nimbus commits a [Record] of their indexes.
// Nothing is ever overwritten, and every chunk is named by its SHA-256, so damage is found on reading.
package checkpoint

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// Record is a committed checkpoint.
type Record struct {
	Epoch uint64    `json:"epoch"`
	At    time.Time `json:"at,omitzero"`
	// Indexes holds each worker's index. It is empty in a run that stores nothing.
	Indexes []Object `json:"indexes,omitempty"`
	// Clean is set if the workers drained to this checkpoint, and released all its results. Interrupted is set if
	// workers have since resumed from it, and were stopped before they committed another.
	Clean       bool `json:"clean,omitempty"`
	Interrupted bool `json:"interrupted,omitempty"`
	// Reopened says that components which had finished run again, since this is a new run of the job.
	Reopened bool `json:"reopened,omitempty"`
	// Dropped names the components whose pieces are to be left out, and the fields of [Record.DroppedFields].
	Dropped []string `json:"dropped,omitempty"`
}

// Without returns the record as a new submission takes it over, with further components dropped.
func (r Record) Without(components []string) Record {
	if r.Epoch == 0 {
		return Record{}
	}
	r.Dropped, r.Reopened = slices.Concat(r.Dropped, components), r.Reopened || r.Clean
	return r
}

// Ended returns the record as it stands once the workers that resumed from it have ended.
func (r Record) Ended(drained bool) Record {
	r.Clean, r.Interrupted = r.Epoch > 0 && (r.Clean || drained), !drained
	return r
}

// Save is one worker's part of a checkpoint, once it is durable.
type Save struct {
	Epoch uint64 `json:"epoch"`
	// Last says that the worker's tasks have ended, so this save counts for all later epochs too.
	Last  bool   `json:"last,omitempty"`
	Index Object `json:"index,omitempty"`
	Books Books  `json:"books,omitzero"`
}

// Books count how the roots of some epochs have ended.
type Books struct {
	Ledger outcome.Ledger  `json:"ledger"`
	Tally  perfguard.Tally `json:"tally"`
	// Misses counts missed roots by the index of the component that was charged.
	Misses map[uint16]outcome.Ledger `json:"misses,omitempty"`
	// Applications holds the ledger and tally of each application of a pool, by its index.
	Applications map[int]Books `json:"applications,omitempty"`
	// Spouts holds the books of each spout, by its index. In a checkpoint, the other fields leave
	// out the spouts that cannot resume.
	Spouts map[int]Books `json:"spouts,omitempty"`
}

// In returns the books attributed to an application, or unchanged if the index is negative.
func (b Books) In(application int) *Books {
	if application >= 0 {
		b.Applications = map[int]Books{application: {Ledger: b.Ledger, Tally: b.Tally}}
	}
	return &b
}

// Enter counts roots that ended in the same way. A miss is charged to the component.
func (b *Books) Enter(o outcome.Outcome, level float64, component uint16, roots uint64) {
	b.Ledger.Emitted += roots
	b.Ledger.Add(o, roots)
	b.Tally.Add(level, roots)
	if !o.OnTime() {
		var misses outcome.Ledger
		misses.Add(o, roots)
		b.blame(component, misses)
	}
}

func (b *Books) blame(component uint16, misses outcome.Ledger) {
	if b.Misses == nil {
		b.Misses = map[uint16]outcome.Ledger{}
	}
	b.Misses[component] = b.Misses[component].Plus(misses)
}

// Add adds other to b, which shares no memory with it afterwards.
func (b *Books) Add(other *Books) {
	b.Ledger, b.Tally = b.Ledger.Plus(other.Ledger), b.Tally.Plus(other.Tally)
	for component, misses := range other.Misses {
		b.blame(component, misses)
	}
	b.Applications, b.Spouts = addParts(b.Applications, other.Applications), addParts(b.Spouts, other.Spouts)
}

func addParts(sums, parts map[int]Books) map[int]Books {
	for i, part := range parts {
		if sums == nil {
			sums = map[int]Books{}
		}
		sum := sums[i]
		sum.Add(&part)
		sums[i] = sum
	}
	return sums
}

// Agree returns the latest checkpoint after an epoch for which every worker has a save, with the sum
// of their books. Each worker's saves are in order.
func Agree(workers [][]Save, after uint64) (r Record, books Books, ok bool) {
	var epochs []uint64
	for _, saves := range workers {
		if len(saves) == 0 {
			return r, books, false
		}
		for i := range saves {
			epochs = append(epochs, saves[i].Epoch)
		}
	}
	slices.Sort(epochs)
	for _, epoch := range slices.Backward(slices.Compact(epochs)) {
		if epoch <= after {
			break
		}
		if r, books, ok = gather(workers, epoch); ok {
			break
		}
	}
	return r, books, ok
}

func gather(workers [][]Save, epoch uint64) (r Record, books Books, ok bool) {
	r.Epoch = epoch
	for _, saves := range workers {
		i := slices.IndexFunc(saves, func(s Save) bool { return s.Epoch == epoch || s.Last && s.Epoch < epoch })
		if i < 0 {
			return Record{}, Books{}, false
		}
		if books.Add(&saves[i].Books); saves[i].Index != nil {
			r.Indexes = append(r.Indexes, saves[i].Index)
		}
	}
	return r, books, true
}
