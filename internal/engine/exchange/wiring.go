package exchange

import (
	"slices"

	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/wire/codec"
)

// Wiring is the code of one edge: all that depends on the type of its tuples. Its functions take columns of that type.
type Wiring struct {
	values column.Column // is empty
	scale  *weight.Scale
	codec  interface {
		CallsMethods() bool
		CheckRun(src []byte, n int) error
	}
	// encode and decode are [codec.Codec.AppendAll] and [codec.Codec.DecodeAll]. extend adds n values to decode into.
	encode func(msg []byte, values column.Column, first, end, limit int) (_ []byte, n int, err error)
	decode func(c chunk, values column.Column, slab *codec.Slab, failed func(i int, err error)) error
	extend func(values column.Column, n int)

	// hash returns the hash of the i-th value's key, and key that key as text. They are set for the groupings by key.
	hash func(values column.Column, i int) uint64
	key  func(values column.Column, i int) string
	// project, if set, appends what is sent of the i-th value to another column. It is for a grouping by key. Only it,
	// hash, key and emitted are then of the sender's type.
	project func(to, values column.Column, i int)
	emitted *weight.Scale
	// Pick is set for the custom grouping.
	Pick Picker
	// widenings turn the values into those that the receiver takes, which are a union of the types of several inputs.
	widenings []func(column.Column) column.Column
}

// NewWiring returns the wiring of an edge whose grouping does not look at its tuples.
func NewWiring[T any](c *codec.Codec[T]) *Wiring {
	return &Wiring{
		values: column.New[T](), scale: weight.For[T](), emitted: weight.For[T](), codec: c,
		encode: func(msg []byte, values column.Column, first, end, limit int) ([]byte, int, error) {
			return c.AppendAll(msg, values.(*column.Of[T]).Values[first:end], limit)
		},
		decode: func(run chunk, values column.Column, slab *codec.Slab, failed func(int, error)) error {
			return c.DecodeAll(run.data, values.(*column.Of[T]).Values[run.first:run.end], slab, failed)
		},
		extend: func(values column.Column, n int) {
			own := values.(*column.Of[T])
			own.Values = append(own.Values, make([]T, n)...)
		},
	}
}

// ByKey makes w the wiring of a grouping by key. text gives a key as text, for finding hot keys.
func ByKey[T any](w *Wiring, hash func(T) uint64, text func(T) string) {
	w.hash = func(values column.Column, i int) uint64 { return hash(values.(*column.Of[T]).Values[i]) }
	w.key = func(values column.Column, i int) string { return text(values.(*column.Of[T]).Values[i]) }
}

// Picker returns the index of the task for the i-th value.
type Picker func(values column.Column, i, tasks int) int

// PickerOf returns pick for a column of Ts, or nil if pick is.
func PickerOf[T any](pick func(v T, tasks int) int) Picker {
	if pick == nil {
		return nil
	}
	return func(values column.Column, i, tasks int) int { return pick(values.(*column.Of[T]).Values[i], tasks) }
}

// Projection returns what turns the wiring of Ts by key into one that sends a part of each.
func Projection[T, Part any](c *codec.Codec[Part], project func(T) Part) func(Wiring) Wiring {
	return func(whole Wiring) Wiring {
		w := *NewWiring(c)
		w.hash, w.key, w.emitted = whole.hash, whole.key, whole.emitted
		w.project = func(to, values column.Column, i int) {
			part, parts := project(values.(*column.Of[T]).Values[i]), to.(*column.Of[Part])
			parts.Values = append(parts.Values, part)
		}
		return w
	}
}

// Widen returns a wiring whose receiver takes W, from one whose receiver takes T. wrap is given each value's place,
// and must not read it, since it may not have been decoded yet.
func Widen[T, W any](w Wiring, wrap func(*T) W) Wiring {
	w.widenings = append(slices.Clip(w.widenings), func(values column.Column) column.Column {
		narrow := values.(*column.Of[T]).Values
		wide := make([]W, len(narrow))
		for i := range narrow { // which are not used again, as the receiver may keep their places
			wide[i] = wrap(&narrow[i])
		}
		return &column.Of[W]{Values: wide}
	})
	return w
}

// Widens reports whether the receiver takes a union of the types of several inputs.
func (w *Wiring) Widens() bool { return len(w.widenings) > 0 }

// widen gives a batch the values that its receiver takes.
func (w *Wiring) widen(b *Batch) {
	for _, widen := range w.widenings {
		b.Values, b.widened = widen(b.Values), true
	}
}
