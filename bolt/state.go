package bolt

import (
	"iter"
	"time"

	"github.com/gale-stream/gale/internal/state/keyed"
)

// State holds the keys of a bolt's keyed state that belong to one task. topology.AddStateful gives it to the
// bolt's constructor.
//
// It is checkpointed with every epoch, and keys move between tasks when the bolt's parallelism changes. A call's
// writes are undone if the call fails or is rejected. The state is loaded after Open, and must be used only in
// the bolt's own calls, by one goroutine at a time.
//
// Beside its value, a key may have [Maps], [Lists] and timers.
//
// A value may have any type that a tuple may have. A struct is stored by the names of its fields, so a later
// version may add a field. A version that would lose a field is refused without --drop-state COMPONENT:FIELD.
type State[K comparable, V any] opaqueState[K, V]

type opaqueState[K comparable, V any] = keyed.State[K, V]

func (s *State[K, V]) state() *keyed.State[K, V]   { return (*keyed.State[K, V])(s) }
func (s *State[K, V]) handle() *keyed.Handle[K, V] { return s.state().Values() }

// Get is like [State.Lookup], but returns only the value. That is the zero value if the key is absent.
func (s *State[K, V]) Get(key K) (v V) {
	s.handle().Read(key, &v, true)
	return v
}

// Lookup returns a copy of a key's value, and whether the key is present. The copy includes what the value's
// slices, maps and pointers refer to, so changing it has no effect until you Set it.
func (s *State[K, V]) Lookup(key K) (v V, ok bool) {
	ok = s.handle().Read(key, &v, true)
	return v, ok
}

// Peek is [State.Lookup] without the copy. Do not change what the value refers to. Appending to its
// slices is safe. The key's next [State.Update] may change it, so emit or keep only a copy of a value that you update.
func (s *State[K, V]) Peek(key K) (v V, ok bool) {
	ok = s.handle().Read(key, &v, false)
	return v, ok
}

// Set stores a key's value, which must not be changed afterwards. The call fails if the bolt's grouping does not
// send the key to this task. It also fails if the key or the value could not be stored: because a marshalling
// method fails, or the value is cyclic or nested more than 10,000 deep.
func (s *State[K, V]) Set(key K, v V) { s.handle().Write(key, &v) }

// Update changes a key's value in place, starting from the zero value if the key is absent. It costs what the change
// costs, where Get and Set copy the whole value. It fails the call in the same cases as [State.Set].
//
// To undo a failed call, Gale takes an earlier copy of the value, and runs the change functions since then again.
// So change must only change *v, and only by values that stay the same, such as the tuple. It must not emit, use
// the state, or put into *v a slice, map or pointer from outside that a later change writes to.
func (s *State[K, V]) Update(key K, change func(v *V)) { s.handle().Update(key, change) }

// Delete removes a key, if it is there.
func (s *State[K, V]) Delete(key K) { s.handle().Delete(key) }

// CloseUpTo records that the bolt has closed all its windows up to a time. It is for a bolt whose next version might
// keep them open for longer, and would then emit them again. The time is checkpointed. It never falls, not even with a
// failed call, and after a restart each task has the latest of all.
func (s *State[K, V]) CloseUpTo(t time.Time) { s.state().CloseUpTo(t) }

// Closed returns the latest time that was given to [State.CloseUpTo], or else the zero time.
func (s *State[K, V]) Closed() time.Time { return s.state().CloseUpTo(time.Time{}) }

// Len returns the number of the task's keys that have a value. An expired key may still be counted for up to 32 epochs.
func (s *State[K, V]) Len() int { return s.handle().Len() }

// All yields the task's keys with their values, as [State.Peek] returns them, in no fixed order. Keys may be set
// and deleted during the iteration. A new key may or may not be yielded.
func (s *State[K, V]) All() iter.Seq2[K, V] { return s.handle().All }
