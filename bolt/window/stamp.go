package window

import (
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

// stamp is all that [Count] needs of a tuple. Its time is in two parts, so that an absurd one reaches the bolt to be refused.
type stamp[K comparable] struct {
	Key     K
	Seconds int64
	Nanos   int32
}

// sendStamps has a [Count] sent stamps in place of its tuples, unless a bolt reads its stragglers.
func sendStamps[K comparable, T any](in Input[K, T], stragglers topology.Stream[T]) {
	key, at := in.key, in.at
	topology.Project(stragglers, func(v T) stamp[K] {
		if at == nil {
			return stamp[K]{Key: key(v)}
		}
		t := at(v)
		return stamp[K]{key(v), t.Unix(), int32(t.Nanosecond())}
	}, func(w *operator[K, T, int64, int64], c *bolt.Call[Result[K, int64]], s stamp[K]) error {
		var unused T
		_, err := w.take(c, s.Key, &unused, time.Unix(s.Seconds, int64(s.Nanos)).UTC())
		return err
	})
}
