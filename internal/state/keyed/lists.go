package keyed

import (
	"fmt"
	"sort"
)

// Lists is a session's access to a list for each key. bolt.Lists has the same underlying type.
type Lists[K comparable, E any] struct {
	elements Handle[member[K, int64], E]
	spans    Handle[K, span]
}

// span bounds the indexes of a list's elements. The names of its fields are stored.
type span struct{ First, Next int64 }

// NewLists declares the lists of a name.
func NewLists[E any, K comparable, V any](s *State[K, V], name string) *Lists[K, E] {
	own, ok := declare(s, name, func(store *Store) (*Lists[K, E], error) {
		kind, err := kindFor[member[K, int64], E](member[K, int64].owner)
		if err != nil {
			return nil, err
		}
		spanKind, err := For[K, span]()
		elements, spans := kind.newTable(store, listPart+name, expiring|queued), spanKind.newTable(store, spanPart+name, expiring|queued)
		return &Lists[K, E]{elements.handle(&store.own), spans.handle(&store.own)}, err
	})
	if !ok {
		return new(Lists[K, E])
	}
	return &Lists[K, E]{own.elements.table.handle(s.values.session), own.spans.table.handle(s.values.session)}
}

func (l *Lists[K, E]) span(key K) span {
	s, _ := l.spans.Peek(key)
	if l.spans.table.traits&expiring != 0 {
		return l.unexpired(key, s)
	}
	return s
}

// unexpired leaves out of a span the elements that have expired, which are the first.
func (l *Lists[K, E]) unexpired(key K, s span) span {
	present := func(i int) bool {
		_, ok := l.elements.Peek(member[K, int64]{key, s.First + int64(i)})
		return ok
	}
	if s.Next > s.First && !present(0) {
		s.First += int64(sort.Search(int(s.Next-s.First), present))
	}
	return s
}

func (l *Lists[K, E]) setSpan(key K, s span) {
	if s.First < s.Next {
		l.spans.Set(key, s)
	} else {
		l.spans.Delete(key)
	}
}

// Append adds an element to the end of a key's list.
func (l *Lists[K, E]) Append(key K, e E) {
	s := l.span(key)
	l.elements.Set(member[K, int64]{key, s.Next}, e)
	l.spans.Set(key, span{s.First, s.Next + 1})
}

// Len returns the length of a key's list.
func (l *Lists[K, E]) Len(key K) int {
	s := l.span(key)
	return int(s.Next - s.First)
}

// At returns an element, which is not copied.
func (l *Lists[K, E]) At(key K, i int) E {
	s := l.span(key)
	if i < 0 || int64(i) >= s.Next-s.First {
		panic(fmt.Errorf("the list of the key %s has %d elements, so none has the index %d", quote(key), s.Next-s.First, i))
	}
	e, _ := l.elements.Peek(member[K, int64]{key, s.First + int64(i)})
	return e
}

// All yields the elements that a key's list has now, which are not copied. yield may use the lists.
func (l *Lists[K, E]) All(key K, yield func(E) bool) {
	l.each(key, func(_ int64, e E) bool { return yield(e) })
}

func (l *Lists[K, E]) each(key K, yield func(int64, E) bool) {
	for s := l.span(key); s.First < s.Next; s.First++ {
		if e, ok := l.elements.Peek(member[K, int64]{key, s.First}); ok && !yield(s.First, e) {
			return
		}
	}
}

// DropFirst removes the first n elements of a key's list, or all if it has fewer.
func (l *Lists[K, E]) DropFirst(key K, n int) {
	s := l.span(key)
	for ; n > 0 && s.First < s.Next; n, s.First = n-1, s.First+1 {
		l.elements.Delete(member[K, int64]{key, s.First})
	}
	l.setSpan(key, s)
}

// loaded moves each span past the elements that expired under an earlier version, if nothing expires any more.
func (l *Lists[K, E]) loaded() {
	if t := l.spans.table; t.traits&expiring != 0 || !t.store.altered {
		return
	}
	for key, s := range l.spans.All {
		if left := l.unexpired(key, s); left != s {
			l.setSpan(key, left)
		}
		l.spans.table.store.settle()
	}
}

func (l *Lists[K, E]) find(key any, found *Found) (err error) {
	l.each(key.(K), func(i int64, e E) bool {
		err = addRow(found, l.elements.table.name, member[K, int64]{key.(K), i}, e)
		return err == nil && !found.More
	})
	return err
}
