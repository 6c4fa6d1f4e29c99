package window

import (
	"slices"

	"github.com/gale-stream/gale/internal/base/heap"
)

// agenda files keys under the times at which they have a window to close, so that the end of an
// epoch costs nothing for the others. An entry may be out of date: the keyed state is the truth.
type agenda[K comparable] struct {
	times heap.Heap[int64, struct{}]
	keys  map[int64][]K
}

func (a *agenda[K]) file(key K, time int64) {
	if a.keys == nil {
		a.keys = map[int64][]K{}
	}
	keys, known := a.keys[time]
	if !known {
		a.times.Push(time, struct{}{})
	}
	a.keys[time] = append(keys, key)
}

// take removes the keys of the earliest time, unless that is after until.
func (a *agenda[K]) take(until int64) (time int64, keys []K) {
	if a.times.Len() == 0 {
		return 0, nil
	}
	if time, _ = a.times.Min(); time > until {
		return 0, nil
	}
	a.times.Pop()
	keys = a.keys[time]
	delete(a.keys, time)
	return time, keys
}

// first returns the earliest time that has a key for which holds is true, and drops the entries before that.
func (a *agenda[K]) first(holds func(key K, time int64) bool) (time int64, ok bool) {
	for a.times.Len() > 0 {
		time, _ = a.times.Min()
		if i := slices.IndexFunc(a.keys[time], func(key K) bool { return holds(key, time) }); i >= 0 {
			a.keys[time] = a.keys[time][i:]
			return time, true
		}
		a.take(time)
	}
	return 0, false
}
