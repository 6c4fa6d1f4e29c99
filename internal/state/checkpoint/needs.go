package checkpoint

import (
	"context"
	"errors"
	"fmt"
)

// Needs says which chunks the committed checkpoints of a store may need.
type Needs struct {
	marked map[Ref]bool
	// legible says, by writer, whether all the records that it wrote could be read.
	legible map[string]bool
	// doubtBefore is above the epoch of every record that could not.
	doubtBefore uint64
}

// NeedsOf reads the records. The error names those that it could not read, and the result allows for
// them, so it can be used all the same.
func NeedsOf(ctx context.Context, s Store, records []Record) (Needs, error) {
	n := Needs{marked: map[Ref]bool{}, legible: map[string]bool{}}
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
				if legible, seen := n.legible[writer]; legible || !seen {
					n.legible[writer] = err == nil
				}
			}
		}
	}
	return n, errors.Join(errs...)
}

// Has reports whether a chunk may be needed. A record that could not be read may need any chunk up to
// its epoch, since it builds on those of the writers that it took over from. But of a writer whose
// own last record is legible, it can need only what that needs.
func (n Needs) Has(ref Ref) bool {
	writer, epoch := ref.Origin()
	return n.marked[ref] || epoch < n.doubtBefore && !n.legible[writer]
}
