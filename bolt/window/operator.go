package window

import (
	"context"
	"fmt"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/call"
)

// stragglersName is that of both the output and the counter.
const stragglersName = "stragglers"

// Event times lie between these, and so well between never and forever.
var (
	earliest = time.Date(1800, time.January, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// operator is the bolt that gives a keeper its tuples, times and epochs.
type operator[K comparable, T, A any] struct {
	keeper     keeper[K, T, A]
	key        func(T) K
	at         func(T) time.Time // nil unless windows are of event time
	stragglers *bolt.Counter
	// loaded is set while the keeper's agenda is that of the state.
	loaded bool
	// horizon bounds nothing until it moves on: the epochs since may have died with their spout, or
	// since the checkpoint that it is from, and then nobody knows their times.
	horizon time.Time
}

func (w *operator[K, T, A]) CheckOptions(o bolt.Options) []bolt.Refusal {
	if o.ExpireAfter == 0 || w.keeper.kind == byCount {
		return nil
	}
	return []bolt.Refusal{{
		Option: "ExpireAfter", Reason: "a quiet key's open windows would be dropped with no result",
		Remedy: "remove the option: windows of time free their state when they close",
	}}
}

func (w *operator[K, T, A]) Open(_ context.Context, t bolt.Task) error {
	if w.at != nil {
		w.stragglers = t.Counter(stragglersName)
	}
	return nil
}

func (w *operator[K, T, A]) Execute(c *bolt.Call[Result[K, A]], v T) error {
	if !w.loaded {
		w.load(c)
	}
	var at int64
	switch {
	case w.at != nil:
		t := w.at(v)
		if t.Before(earliest) || !t.Before(latest) {
			return fmt.Errorf("the event time %s is not in the years %d to %d", t.Format(time.RFC3339), earliest.Year(), latest.Year()-1)
		}
		at = t.UnixNano()
	case w.keeper.kind != byCount:
		at = w.now()
	}
	if !w.keeper.put(w.key(v), v, at, c.FirstEpoch()) {
		w.stragglers.Add(1)
		bolt.Output[T](stragglersName).Emit(c, v)
	}
	return nil
}

func (w *operator[K, T, A]) load(c *bolt.Call[Result[K, A]]) {
	k := &w.keeper
	k.load()
	switch w.loaded, w.horizon = true, c.Horizon(); {
	case w.at != nil:
		k.advance(nanos(c.Watermark()))
	case k.kind != byCount:
		k.timeline.note(bound{w.now(), c.Epoch()})
	}
}

// now stands still if the clock is set back, so that no window opens again.
func (w *operator[K, T, A]) now() int64 { return max(time.Now().UnixNano(), w.keeper.closed) }

func (w *operator[K, T, A]) EndEpoch(c *bolt.Call[Result[K, A]], e bolt.Epoch) error {
	k := &w.keeper
	if !w.loaded {
		w.load(c)
	}
	switch {
	case w.at != nil:
		if k.advance(nanos(c.Watermark())); c.Horizon().After(w.horizon) {
			w.horizon = c.Horizon()
			k.timeline.note(bound{nanos(w.horizon) + 1, e.Number + 1})
		}
	case k.kind != byCount:
		k.advance(w.now())
		k.timeline.note(bound{k.closed, e.Number + 1})
	}
	// Any open count window may have been filled and emitted by the dead task.
	flush := e.Last && !e.Resumes || e.Repeat && k.kind == byCount
	for _, closed := range k.close(flush) {
		if c.SpeakFor(closed.first); closed.failed == nil {
			c.Emit(closed.Result)
		} else {
			(*call.Of[Result[K, A]])(c).Scope().Omit(fmt.Errorf("merging a window of the key %v: %w", closed.Key, closed.failed))
		}
	}
	if w.at != nil && !flush && k.closed > never {
		c.HoldWatermark(time.Unix(0, k.earliest()))
	}
	return nil
}

// nanos is UnixNano for any time, the zero one included.
func nanos(t time.Time) int64 {
	switch {
	case t.Before(earliest):
		return never
	case t.After(latest):
		return latest.UnixNano()
	}
	return t.UnixNano()
}
