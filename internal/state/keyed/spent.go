package keyed

import (
	"reflect"
	"slices"
	"sync"

	"github.com/gale-stream/gale/internal/state/keyhash"
)

// A call that emits, and takes something out of an entry, is presumed to have emitted that. The entry's copy in a
// checkpoint is then spent: whoever restores it would emit the same again. A total that only grows spends nothing.
//
// A mark stands for one field of one entry, and is the same in every process.

// spending is a mark, and the call that took something out of its field.
type spending struct {
	mark uint64
	call int32
}

// spendings holds those of the unconfirmed writes, in the order of their calls. mu lets the task read them during a call.
type spendings struct {
	mu  sync.Mutex
	all []spending
}

func (s *spendings) add(mark uint64, call int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, spending{mark, call})
}

// dropFrom forgets those of the calls from the given one on.
func (s *spendings) dropFrom(call int32) {
	if len(s.all) == 0 { // only its caller writes
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for n := len(s.all) - 1; n >= 0 && s.all[n].call >= call; n-- {
		s.all = s.all[:n]
	}
}

// meter finds the fields that a write takes something out of. Field 0 is the entry itself.
type meter struct {
	// salt sets the table's marks apart from those of the others.
	salt          uint64
	read          gauge
	before, after []int
}

// gauge writes the sizes of a value's fields: the length of a slice or a map, and 1 for anything else that is not zero.
type gauge func(v reflect.Value, sizes []int)

func newMeter(table string, of reflect.Type) *meter {
	hash, _ := keyhash.For[string]() // a string can be a key
	m := &meter{salt: hash(table), before: make([]int, 1)}
	m.read = m.gaugeFor(of, nil)
	m.after = slices.Clone(m.before)
	return m
}

// gaugeFor numbers the fields of a type that lies within others. Flags and times hold no data, and are left out.
func (m *meter) gaugeFor(t reflect.Type, within []reflect.Type) gauge {
	if t.Kind() == reflect.Bool || slices.Contains(within, t) {
		return func(reflect.Value, []int) {}
	}
	if within = append(within, t); t.Kind() == reflect.Struct {
		return m.gaugeForFields(t, within)
	}
	field := len(m.before)
	m.before = append(m.before, 0)
	switch t.Kind() {
	case reflect.Slice, reflect.Map:
		return func(v reflect.Value, sizes []int) { sizes[field] = v.Len() }
	case reflect.Pointer:
		target := m.gaugeFor(t.Elem(), within)
		return func(v reflect.Value, sizes []int) {
			if !v.IsNil() {
				sizes[field] = 1
				target(v.Elem(), sizes)
			}
		}
	default:
		return func(v reflect.Value, sizes []int) {
			if !v.IsZero() {
				sizes[field] = 1
			}
		}
	}
}

func (m *meter) gaugeForFields(t reflect.Type, within []reflect.Type) gauge {
	gauges := make([]gauge, t.NumField())
	for i := range gauges {
		if f := t.Field(i); f.IsExported() || f.Anonymous {
			gauges[i] = m.gaugeFor(f.Type, within)
		}
	}
	return func(v reflect.Value, sizes []int) {
		for i, read := range gauges {
			if read != nil {
				read(v.Field(i), sizes)
			}
		}
	}
}

// measure fills sizes from the value that a pointer leads to, if there is such an entry.
func (m *meter) measure(sizes []int, pointer any, exists bool) {
	if clear(sizes); exists {
		sizes[0] = 1
		m.read(reflect.ValueOf(pointer).Elem(), sizes)
	}
}

func (m *meter) mark(entry uint64, field int) uint64 {
	const odd = 0x9e3779b97f4a7c15
	return entry + (m.salt+uint64(field))*odd
}

// beforeWrite and afterWrite enclose a write, and cost a table without a meter no call.
// An entry that is in no checkpoint cannot be spent.
func (t *table[K, V]) beforeWrite(e *entry[K, V]) {
	if t.meter != nil {
		t.measureBefore(e)
	}
}

func (t *table[K, V]) afterWrite(e *entry[K, V], call int32) {
	if t.meter != nil {
		t.measureAfter(e, call)
	}
}

func (t *table[K, V]) measureBefore(e *entry[K, V]) {
	t.meter.measure(t.meter.before, &e.value, e.stored && t.present(e))
}

func (t *table[K, V]) measureAfter(e *entry[K, V], call int32) {
	m := t.meter
	if m.before[0] == 0 {
		return
	}
	m.measure(m.after, &e.value, e.live)
	for field, was := range m.before {
		if m.after[field] < was {
			t.store.spent.add(m.mark(t.identify(e.key), field), call)
			if field == 0 { // which covers the others
				return
			}
		}
	}
}

// Spent appends the marks of the unconfirmed writes of those calls that have emitted. A later call may be running.
func (s *Store) Spent(marks []uint64, emitted func(call int32) bool) []uint64 {
	s.spent.mu.Lock()
	defer s.spent.mu.Unlock()
	for _, spent := range s.spent.all {
		if emitted(spent.call) {
			marks = append(marks, spent.mark)
		}
	}
	return marks
}

// Unspend lets the running call declare that the calls from the given one on have spent nothing, whatever they have taken out.
func (s *Session) Unspend(call int32) {
	s.lock()
	defer s.unlock()
	s.store.spent.dropFrom(call)
}

// DropSpent removes each key that has something in a marked field or, with all, every key. It reports whether there was any.
// A key goes whole, with its maps, lists and timers, so that the bolt finds nothing that it could not have left.
//
// It runs user code, and waits for the disk. After an error or a panic the store must not be used.
func (s *Store) DropSpent(marks map[uint64]bool, all bool) (dropped bool, err error) {
	if err := s.Tidy(true); err != nil { // so that no entry moves to the disk behind a walk
		return false, err
	}
	owners := map[uint64]bool{}
	for _, p := range s.parts {
		p.findSpent(marks, owners)
	}
	if all || len(owners) > 0 {
		for _, p := range s.parts {
			p.drop(func(owner uint64) bool {
				dropped = dropped || all || owners[owner]
				return all || owners[owner]
			})
		}
	}
	return dropped, nil
}

// findSpent adds to owners the hashes of the keys that have something in a marked field.
func (t *table[K, V]) findSpent(marks, owners map[uint64]bool) {
	if t.meter == nil {
		return
	}
	h := t.handle(&t.store.own)
	var key K
	var value V
	for key, value = range h.All {
		t.meter.measure(t.meter.before, &value, true)
		entry := t.identify(key)
		for field, size := range t.meter.before {
			if size > 0 && marks[t.meter.mark(entry, field)] {
				owners[t.hash(key)] = true
			}
		}
	}
}

// drop deletes the entries of the keys with the chosen hashes.
func (t *table[K, V]) drop(chosen func(owner uint64) bool) {
	h := t.handle(&t.store.own)
	for key := range h.All {
		if chosen(t.hash(key)) {
			h.Delete(key)
			t.store.settle()
		}
	}
}
