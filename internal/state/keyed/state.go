package keyed

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// State is one bolt's access to a store. bolt.State has the same underlying type. The zero State is never bound.
type State[K comparable, V any] struct {
	values Handle[K, V]
	timers timers[K]
	// store is set until the bolt's constructor has returned, and declared holds the names that this has used.
	store    *Store
	declared map[string]bool
}

// NewState returns a new bolt's access to a store of its types. [State.Seal] must follow the bolt's constructor.
func NewState[K comparable, V any](store *Store, session *Session) *State[K, V] {
	s := &State[K, V]{values: store.values.(*table[K, V]).handle(session), store: store, declared: map[string]bool{}}
	s.timers.open(store, session)
	return s
}

// Values returns the handle of the keys' values.
func (s *State[K, V]) Values() *Handle[K, V] { return &s.values }

// CloseUpTo raises the store's closing time, and returns that.
func (s *State[K, V]) CloseUpTo(t time.Time) time.Time {
	session := s.values.session
	session.lock()
	defer session.unlock()
	if t.After(session.store.closed) {
		session.store.closed = t
	}
	return session.store.closed
}

// Seal ends the declaring of maps and lists.
func (s *State[K, V]) Seal() { s.store = nil }

var collectionName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

// maxCollections is how many maps and lists a bolt may declare.
const maxCollections = 64

// declare returns the store's collection of a name, which it makes on first use, or nil for the zero State.
func declare[C collection, K comparable, V any](s *State[K, V], name string, create func(*Store) (C, error)) (c C, ok bool) {
	switch {
	case !collectionName.MatchString(name) || name == timersLabel:
		panic(fmt.Errorf("maps or lists cannot be named %.80q; use up to 64 letters, digits, '-' and '_', starting with a letter, and not %q", name, timersLabel))
	case s.values.session == nil:
		return c, false
	case s.store == nil:
		panic(errors.New("maps and lists must be declared in the bolt's constructor"))
	case s.declared[name]:
		panic(fmt.Errorf("the name %q is declared twice; give each of the bolt's maps and lists its own", name))
	case len(s.declared) == maxCollections:
		panic(fmt.Errorf("%q is one too many; a bolt may declare %d maps and lists", name, maxCollections))
	}
	s.declared[name] = true
	if s.store.collections[name] == nil {
		c, err := create(s.store)
		if err != nil {
			panic(fmt.Errorf("%q would not survive a checkpoint: %w", name, err))
		}
		s.store.collections[name] = c
	}
	if c, ok = s.store.collections[name].(C); !ok {
		panic(fmt.Errorf("an earlier instance of the bolt declared %q with other types", name))
	}
	return c, true
}

// The names of parts are stored. But for that of the values, which is empty, each is one of these and a label.
const (
	mapPart    = "map:"
	sizePart   = "size:"
	listPart   = "list:"
	spanPart   = "span:"
	timersPart = timersLabel + ":"

	timersLabel = "timers"
)

// describePart returns a part as an error names it, and the name under which it may be dropped.
func describePart(name string) (what, label string) {
	switch kind, label, _ := strings.Cut(name, ":"); kind + ":" {
	case timersPart:
		return "timers", timersLabel
	case mapPart:
		return fmt.Sprintf("the maps %q", label), label
	default:
		return fmt.Sprintf("the lists %q", label), label
	}
}

// member is the key of an entry of a map, or of an element of a list. The names of its fields are stored.
type member[K, M comparable] struct {
	Key   K
	Entry M
}

func (m member[K, M]) owner() K { return m.Key }

// String is for errors, which speak of the key.
func (m member[K, M]) String() string { return fmt.Sprintf("%v, entry %v", m.Key, m.Entry) }

// values is the [root] of a store.
type values[K comparable, V any] struct{ table *table[K, V] }

func (root values[K, V]) copyTo(into any) error {
	t := root.table
	if err := t.Fits(into); err != nil {
		return err
	}
	h := t.handle(&t.store.own)
	for key, v := range h.All {
		if t.shares {
			v = h.copy(key, v)
		}
		into.(map[K]V)[key] = v
	}
	return nil
}

func (root values[K, V]) timeAll() {
	t := root.table
	var timers timers[K]
	timers.open(t.store, &t.store.own)
	h := t.handle(&t.store.own)
	for key := range h.All {
		timers.set(key, EventTime, AtOnce)
		t.store.settle()
	}
}
