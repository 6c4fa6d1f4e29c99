package window

import (
	"context"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/internal/eventtime"
	"github.com/gale-stream/gale/topology"
)

// stragglersName is that of both the output and the counter.
const stragglersName = "stragglers"

// operator is the bolt that gives a keeper its tuples, times and epochs.
type operator[K comparable, T, S, A any] struct {
	keeper     keeper[K, T, S, A]
	state      *bolt.State[K, open[S]]
	in         Input[K, T]
	stragglers *bolt.Counter
	loaded     bool
	// fired is how far the timers since the latest EndEpoch have closed windows. It is forever if none has fired.
	fired int64
	// call is the call that is emitting.
	call *bolt.Call[Result[K, A]]
}

func (w *operator[K, T, S, A]) CheckOptions(o bolt.Options) []bolt.Refusal {
	switch k := &w.keeper; {
	case o.ExpireAfter == 0:
		return nil
	case k.kind != byCount:
		return []bolt.Refusal{{
			Option: "ExpireAfter", Reason: "a quiet key's open windows would be dropped with no result",
			Remedy: "remove the option: windows of time free their state when they close",
		}}
	case k.spread:
		return []bolt.Refusal{{
			Option: "ExpireAfter", Reason: "the older values of an open window would expire, and then count again",
			Remedy: "remove the option, or use Aggregate with a set",
		}}
	}
	w.keeper.expireAfter = int64(o.ExpireAfter)
	return nil
}

func (w *operator[K, T, S, A]) Open(_ context.Context, t bolt.Task) error {
	if w.in.at != nil {
		w.stragglers = t.Counter(stragglersName)
	}
	return nil
}

func (w *operator[K, T, S, A]) load(c *bolt.Call[Result[K, A]]) {
	k := &w.keeper
	w.loaded, w.fired = true, forever
	k.timeline.Begin(c.Horizon())
	switch {
	case w.in.at == nil:
		k.load(never, never)
		k.timeline.Note(w.now(), c.Epoch())
	case c.Epoch() == 1: // Nothing has been forgotten, although the epoch may be ending.
		k.load(never, never)
	default:
		k.load(eventtime.OfWatermark(c.Watermark()), eventtime.OfWatermark(w.state.Closed()))
	}
}

// now stands still if the clock is set back, so that no window opens again.
func (w *operator[K, T, S, A]) now() int64 { return max(time.Now().UnixNano(), w.keeper.closed) }

func (w *operator[K, T, S, A]) Execute(c *bolt.Call[Result[K, A]], v T) error {
	var at time.Time
	if w.in.at != nil {
		at = w.in.at(v)
	}
	straggles, err := w.take(c, w.in.key(v), &v, at)
	if straggles {
		if w.in.own != nil {
			v = w.in.own(v)
		}
		bolt.Output[T](stragglersName).Emit(c, v)
	}
	return err
}

// take puts a tuple into its windows, or counts it as a straggler. Only windows of event time look at its time.
func (w *operator[K, T, S, A]) take(c *bolt.Call[Result[K, A]], key K, v *T, eventTime time.Time) (straggles bool, err error) {
	if !w.loaded {
		w.load(c)
	}
	var at int64
	switch {
	case w.in.at != nil:
		if at, err = eventtime.OfTuple(eventTime); err != nil {
			return false, err
		}
	case w.keeper.kind != byCount:
		at = w.now()
	}
	o, _ := w.state.Peek(key)
	switch w.keeper.put(key, &o, v, at, c.FirstEpoch()) {
	case updated:
	case folded:
		w.state.Set(key, o)
	case straggled:
		w.stragglers.Add(1)
		return true, nil
	}
	return false, nil
}

func (w *operator[K, T, S, A]) OnTimer(c *bolt.Call[Result[K, A]], t bolt.Timer[K]) error {
	k := &w.keeper
	if !w.loaded {
		w.load(c)
	}
	switch {
	case w.in.at != nil:
		k.advance(eventtime.OfWatermark(c.Watermark()))
	case k.kind != byCount && t.Clock == bolt.ProcessingTime && !t.Flushed:
		k.advance(t.At.UnixNano())
	}
	if t.Clock == k.closes {
		w.fired = eventtime.OfWatermark(t.At) - k.grace
	}
	w.call = c
	k.fire(t, w)
	return nil
}

func (w *operator[K, T, S, A]) EndEpoch(c *bolt.Call[Result[K, A]], e bolt.Epoch) error {
	k := &w.keeper
	if !w.loaded {
		w.load(c)
	}
	switch {
	case k.kind == byCount:
		if e.Repeat { // Any open window may have been filled and emitted by the dead task.
			w.call = c
			for key, o := range k.state.All() {
				k.closeCounts(key, o, true, w)
			}
		}
		return nil
	case w.in.at == nil:
		k.advance(w.now())
		k.timeline.Note(k.closed, e.Number+1)
	default:
		k.advance(eventtime.OfWatermark(c.Watermark()))
		k.timeline.EndEpoch(e.Number, c.Horizon())
		if earliest := k.endEpoch(); k.closed > never {
			c.HoldWatermark(time.Unix(0, earliest))
			w.state.CloseUpTo(time.Unix(0, k.closed))
		}
	}
	k.timeline.Forget(k.firstStart(max(never, min(w.fired, k.closed)-k.late)) - k.size)
	w.fired = forever
	return nil
}

func (w *operator[K, T, S, A]) emit(r Result[K, A], first uint64) {
	w.call.SpeakFor(first)
	w.call.Emit(r)
	if r.Kind == Final && w.keeper.revises() {
		bolt.Output[Result[K, A]](topology.FinalsOutput).Emit(w.call, r)
	}
}

func (w *operator[K, T, S, A]) omit(why error, first uint64) {
	w.call.SpeakFor(first)
	w.call.Omit(why)
}
