package window

import (
	"container/heap"
	"slices"
)

// agenda files keys under the times at which they have a window to close, so that the end of an
// epoch costs nothing for the others. An entry may be out of date: the keyed state is the truth.
type agenda[K comparable] struct {
	times times
	keys  map[int64][]K
}

func (a *agenda[K]) file(key K, time int64) {
	if a.keys == nil {
		a.keys = map[int64][]K{}
	}
	keys, known := a.keys[time]
	if !known {
		heap.Push(&a.times, time)
	}
	a.keys[time] = append(keys, key)
}

// take removes the keys of the earliest time, unless that is after until.
func (a *agenda[K]) take(until int64) (time int64, keys []K) {
	if len(a.times) == 0 || a.times[0] > until {
		return 0, nil
	}
	time = heap.Pop(&a.times).(int64)
	keys = a.keys[time]
	delete(a.keys, time)
	return time, keys
}

// first returns the earliest time that has a key for which holds is true, and drops the entries before that.
func (a *agenda[K]) first(holds func(key K, time int64) bool) (time int64, ok bool) {
	for len(a.times) > 0 {
		time = a.times[0]
		if i := slices.IndexFunc(a.keys[time], func(key K) bool { return holds(key, time) }); i >= 0 {
			a.keys[time] = a.keys[time][i:]
			return time, true
		}
		a.take(time)
	}
	return 0, false
}

// times is a [heap.Interface].
type times []int64

func (t times) Len() int           { return len(t) }
func (t times) Less(i, j int) bool { return t[i] < t[j] }
func (t times) Swap(i, j int)      { t[i], t[j] = t[j], t[i] }
func (t *times) Push(time any)     { *t = append(*t, time.(int64)) }

func (t *times) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
