package call

import (
	"cmp"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/ingest"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/observe/trace"
)

// Timing has the fields of spout.Timing: those of [Times], and those of a [trace.Label].
type Timing struct {
	Arrival                 time.Time
	Deadline                time.Duration
	ID                      string
	Follow                  bool
	TraceParent, TraceState string
}

// Label returns what the timing says of how to find the root.
func (t *Timing) Label() trace.Label {
	return trace.Label{ID: t.ID, Follow: t.Follow, TraceParent: t.TraceParent, TraceState: t.TraceState}
}

// Times is the arrival time and the deadline of one tuple. Its zero value means the spout's defaults.
type Times struct {
	Arrival  time.Time
	Deadline time.Duration
}

// Timed is the timing of the emitted values from First on, and before End.
type Timed struct {
	First, End int
	Times
	// At is when the first was emitted, for a live source that has given no Arrival. The last came Spread later.
	At     deadline.Instant
	Spread time.Duration
}

// Live is what the [Source] of a live spout needs in order to time its tuples.
type Live struct {
	clock *timing.Clock
	watch timing.Watch
	// deadline is the spout's own.
	deadline time.Duration
}

// NewLive returns the Live of a spout with the given deadline.
func NewLive(clock *timing.Clock, deadline time.Duration) *Live {
	return &Live{clock: clock, watch: clock.Watch(), deadline: deadline}
}

// time adds the timing of the i-th value to those of the values before it. l is nil for a waiting source.
func (l *Live) time(all []Timed, i int, t Times) []Timed {
	var grain time.Duration
	switch {
	case l == nil:
		t.Arrival = time.Time{}
	case t.Arrival.IsZero():
		return l.stamp(all, i, t.Deadline)
	default:
		grain = l.grain(t.Deadline)
	}
	if last := endingAt(all, i); last != nil && last.Deadline == t.Deadline && last.Arrival.IsZero() == t.Arrival.IsZero() {
		if spread := t.Arrival.Sub(last.Arrival); spread >= 0 && spread <= grain {
			last.End, last.Spread = i+1, max(last.Spread, spread)
			return all
		}
	}
	return append(all, Timed{First: i, End: i + 1, Times: t})
}

// stamp is time for a value that arrives now.
func (l *Live) stamp(all []Timed, i int, within time.Duration) []Timed {
	now := l.watch.Now()
	if last := endingAt(all, i); last != nil && last.Deadline == within && last.Arrival.IsZero() {
		if spread := now.Sub(last.At); spread >= 0 && spread <= l.grain(within) {
			last.End, last.Spread = i+1, max(last.Spread, spread)
			return all
		}
	}
	return append(all, Timed{First: i, End: i + 1, Times: Times{Deadline: within}, At: now})
}

func (l *Live) grain(within time.Duration) time.Duration {
	return ingest.Grain(cmp.Or(max(within, 0), l.deadline))
}

// endingAt returns the last timing, if the i-th value follows its values.
func endingAt(all []Timed, i int) *Timed {
	if n := len(all) - 1; n >= 0 && all[n].End == i {
		return &all[n]
	}
	return nil
}
