package checkpoint

import (
	"context"
	"errors"
	"fmt"
)

// Needs says which chunks the committed checkpoints of a store may need.
type Needs struct {
	marked map[Ref]bool
	// readable says, by writer, whether all the records that it wrote could be read.
	readable map[string]bool
	// doubtBefore is above the epoch of every record that could not be read.
	doubtBefore uint64
}

// NeedsOf reads the records. The error names the records that could not be read. The result accounts for them, so
// it can be used despite the error.
func NeedsOf(ctx context.Context, s Store, records []Record) (Needs, error) {
	n := Needs{marked: map[Ref]bool{}, readable: map[string]bool{}}
	var errs []error
	for i := range records {
		r := &records[i]
		err := r.Mark(ctx, s, n.marked)
		if err != nil {
			errs = append(errs, fmt.Errorf("the checkpoint of epoch %d: %w", r.Epoch, err))
			n.doubtBefore = max(n.doubtBefore, r.Epoch+1)
		}
		for _, index := range r.Indexes {
			for _, ref := range index {
				writer, _ := ref.Origin()
				if readable, seen := n.readable[writer]; readable || !seen {
					n.readable[writer] = err == nil
				}
			}
		}
	}
	return n, errors.Join(errs...)
}

// Has reports whether a chunk may be needed. An unreadable record may need any chunk up to its epoch, since it
// builds on the chunks of the writers that it took over from. But if a writer's own last record is readable, only
// the writer's chunks that this record needs can be needed.
func (n Needs) Has(ref Ref) bool {
	writer, epoch := ref.Origin()
	return n.marked[ref] || epoch < n.doubtBefore && !n.readable[writer]
}
