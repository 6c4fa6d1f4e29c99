package keyed

import (
	"context"
	"slices"

	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// original is a copy of a table's entries as they were loaded, by slot. A table in memory has one if it differs from
// its layers. Its next cut stores the copy in their place, so it need not copy all entries while tuples wait.
type original[K comparable, V any] struct{ pages [][]entry[K, V] }

func (t *table[K, V]) copyOriginal() *original[K, V] {
	o := new(original[K, V])
	for _, page := range t.pages {
		o.pages = append(o.pages, slices.Clone(page))
	}
	return o
}

// set does nothing to a nil original.
func (o *original[K, V]) set(s slot, e *entry[K, V]) {
	if o == nil {
		return
	}
	for int(s/pageSize) >= len(o.pages) {
		o.pages = append(o.pages, make([]entry[K, V], pageSize))
	}
	o.pages[s/pageSize][s%pageSize] = *e
}

// afterOriginal returns a storer that stores an original, and then a cut of the changes since.
func (t *table[K, V]) afterOriginal(o *original[K, V], changes storer) storer {
	return func(ctx context.Context, to checkpoint.Store, epoch uint64) ([]checkpoint.Layer, error) {
		var entries []entry[K, V]
		for _, page := range o.pages {
			for i := range page {
				if page[i].live {
					entries = append(entries, page[i])
				}
			}
		}
		if len(entries) > 0 {
			if err := t.storeLayer(ctx, to, epoch, entries); err != nil {
				return nil, err
			}
		}
		return changes(ctx, to, epoch)
	}
}
