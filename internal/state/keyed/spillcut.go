package keyed

import (
	"bytes"
	"context"
	"errors"
	"math"
	"unsafe"

	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/disk"
)

// layerSize is about the most bytes of records in one layer. It bounds the memory of storing and of loading.
const layerSize = 2 << 20

// cut needs all entries to be clean. Its layers are the same as those of a table in memory.
func (s *spill[K, V]) cut(brief bool) storer {
	t := s.table
	if s.logged == 0 && !s.whole {
		return t.chain.unchanged
	}
	sweep, perLayer := max(t.store.least.bytes, s.logged/2), t.store.least.bytesPerLayer
	if s.whole {
		sweep = math.MaxInt
	} else if brief {
		sweep, perLayer = 0, 0
	}
	view, generation := s.cache.db.Snapshot(), s.generation
	s.generation, s.logged, s.whole = s.generation+1, 0, false

	return func(ctx context.Context, to checkpoint.Store, epoch uint64) ([]checkpoint.Layer, error) {
		w := layerWriter[K, V]{spill: s, view: view, store: func(entries []entry[K, V]) error {
			return t.storeLayer(ctx, to, epoch, entries)
		}}
		t.chain.begin(s.swept == nil)
		err := w.writeCut(generation, max(sweep, perLayer*len(t.chain.layers)))
		err = errors.Join(err, view.Close(), s.cache.db.DeleteRange(s.bounds(generation, nil)))
		return t.chain.complete(s.swept == nil && err == nil), err
	}
}

// layerWriter turns records into layers.
type layerWriter[K comparable, V any] struct {
	spill   *spill[K, V]
	view    disk.Reader
	store   func([]entry[K, V]) error
	entries []entry[K, V]
	size    int
}

// writeCut writes the changes of a generation, and the next so many bytes of the round.
func (w *layerWriter[K, V]) writeCut(generation uint64, sweep int) error {
	s := w.spill
	log, logEnd := s.bounds(generation, nil)
	from, end := s.bounds(0, nil)
	var err error
	if s.swept != nil {
		from = s.swept
	}
	if s.swept != nil || !w.fits(from, end, sweep) { // or else this cut is a whole round, to which its changes add nothing
		_, err = w.walk(log, logEnd, math.MaxInt, w.add)
	}
	if err == nil {
		s.swept, err = w.walk(from, end, sweep, w.add)
	}
	if err == nil {
		err = w.flush()
	}
	return err
}

// fits reports whether a walk of so many bytes is sure to cover a range.
func (w *layerWriter[K, V]) fits(from, to []byte, size int) bool {
	if size == math.MaxInt {
		return true
	}
	next, err := w.walk(from, to, size, func(_, _ []byte) error { return nil })
	return next == nil && err == nil
}

// walk visits the records of a range until they make up a size. It returns the key of the next, or nil if there is none.
func (w *layerWriter[K, V]) walk(from, to []byte, size int, visit func(key, value []byte) error) (next []byte, err error) {
	scanErr := w.view.Scan(from, to, func(key, value []byte) bool {
		if size <= 0 {
			next = bytes.Clone(key)
			return false
		}
		size, err = size-len(key)-len(value), visit(key, value)
		return err == nil
	})
	return next, errors.Join(scanErr, err)
}

func (w *layerWriter[K, V]) add(key, value []byte) error {
	e, err := w.spill.decode(key, value)
	if err != nil {
		return err
	}
	// A small record takes far more as an entry.
	w.entries, w.size = append(w.entries, e), w.size+max(len(key)+len(value), int(unsafe.Sizeof(e)))
	if w.size < layerSize {
		return nil
	}
	return w.flush()
}

func (w *layerWriter[K, V]) flush() error {
	if len(w.entries) == 0 {
		return nil
	}
	err := w.store(w.entries)
	clear(w.entries)
	w.entries, w.size = w.entries[:0], 0
	return err
}
