package bolt

import (
	"iter"

	"github.com/gale-stream/gale/internal/state/keyed"
)

// State is a task's share of a bolt's keyed state. topology.AddStateful gives it to the constructor.
//
// It is checkpointed with every epoch, and follows its keys when the bolt gets more or fewer tasks.
// What a call wrote is undone if the call fails or is rejected. It is loaded after Open, and must be
// used only in the bolt's own calls.
//
// A value may have any type that a tuple may. It is stored by the names of its fields, so its struct
// may gain a field. A version that would lose one is refused without --drop-state COMPONENT:FIELD.
type State[K comparable, V any] opaqueState[K, V]

type opaqueState[K comparable, V any] = keyed.Handle[K, V]

func (s *State[K, V]) handle() *keyed.Handle[K, V] { return (*keyed.Handle[K, V])(s) }

// Get is [State.Lookup] that returns the zero value for a key that has none.
func (s *State[K, V]) Get(key K) V {
	v, _ := s.handle().Lookup(key)
	return v
}

// Lookup returns a copy of a key's value, and whether it has one. The copy includes what the value's
// slices, maps and pointers refer to, up to 4 MiB, so changing it changes nothing until it is Set.
func (s *State[K, V]) Lookup(key K) (V, bool) { return s.handle().Lookup(key) }

// Peek is [State.Lookup] without the copy. Do not change what the value refers to. Appending to its
// slices is safe.
func (s *State[K, V]) Peek(key K) (V, bool) { return s.handle().Peek(key) }

// Set gives a key a value, which must not be changed afterwards. The key must be one that the bolt's
// grouping sends to this task, or the call fails. It also fails if the key or the value could not be
// stored: because a marshalling method fails, or the value is cyclic or nested more than 10,000 deep.
func (s *State[K, V]) Set(key K, v V) { s.handle().Set(key, v) }

// Delete removes a key, if it is there.
func (s *State[K, V]) Delete(key K) { s.handle().Delete(key) }

// Len returns the number of the task's keys. One that has expired may count for up to 32 epochs more.
func (s *State[K, V]) Len() int { return s.handle().Len() }

// All yields the task's keys with their values, as [State.Peek] returns them, in no fixed order. Keys
// may be set and deleted meanwhile; a new one may or may not be yielded.
func (s *State[K, V]) All() iter.Seq2[K, V] { return s.handle().All }
