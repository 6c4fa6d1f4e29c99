package stream

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// moments is how many parts the timeline has.
const moments = 50

// tally is what a run has counted, besides what its classes and stages have.
type tally struct {
	offered, finished, unread uint64
	timeline                  [moments]moment
}

type moment struct {
	offered, onTime uint64
	latency         stats.Recorder
}

// roots sums up those of one class that arrived after the warm-up.
type roots struct {
	ledger            outcome.Ledger
	levels            perfguard.Tally
	latency, finished stats.Recorder
	seconds           float64 // the sum of the latencies
}

type stageTally struct {
	calls  uint64
	waited float64 // seconds
	misses outcome.Ledger
}

// measured returns how much of the time since then the figures cover.
func (r *run) measured(since deadline.Instant) time.Duration {
	return max(0, min(r.now, r.end).Sub(max(since, r.start)))
}

func (r *run) momentOf(at deadline.Instant) *moment {
	return &r.timeline[min(at*moments/r.end, moments-1)]
}

func (r *run) countArrival(at deadline.Instant) {
	r.momentOf(at).offered++
	if at >= r.start {
		r.offered++
	}
}

func (r *run) countCall(t *task, waited time.Duration) {
	if r.now >= r.start {
		t.calls++
		t.waited += waited.Seconds()
	}
}

func (r *run) countRoot(root *root, v lineage.Verdict) {
	end, latency := v.Outcome, v.Latency
	r.momentOf(root.arrived).latency.Record(latency, 1)
	if end.Finished() && root.Finished <= r.end {
		if root.Finished >= r.start {
			r.finished++
		}
		if end.OnTime() {
			r.momentOf(root.Finished).onTime++
		}
	}
	if max(root.arrived, root.Started) < r.start {
		return
	}
	c := &root.class.roots
	c.ledger.Emitted++
	c.ledger.Add(end, 1)
	c.levels.Add(v.Level, 1)
	c.latency.Record(latency, 1)
	c.seconds += latency.Seconds()
	if end.Finished() {
		c.finished.Record(latency, 1)
	}
	if !end.OnTime() {
		r.stages[v.Component].misses.Add(end, 1)
	}
}
