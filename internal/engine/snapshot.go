package engine

import "github.com/gale-stream/gale/internal/stats"

// Snapshot returns what the worker has counted so far.
func (w *Worker) Snapshot() stats.Snapshot {
	s := stats.Snapshot{
		Components:   make([]stats.Component, len(w.components)),
		Hops:         stats.Hops{Network: w.transits.histogram()},
		Edges:        make([]uint64, len(w.edges)),
		Sent:         stats.Traffic{Extended: w.sent.extended.Load(), Timing: w.sent.timing.Load(), Performance: w.sent.performance.Load()},
		Applications: w.pool.report(),
	}
	var handOvers stats.Sketch
	for _, c := range w.components {
		var sum profiler
		for _, t := range c.local {
			t.reportInto(&s, &sum)
		}
		sum.Lengths = sum.lengths.Histogram()
		s.Components[c.id].Profile = s.Components[c.id].Profile.Plus(sum.Profile)
		handOvers.Add(&sum.handOvers)
	}
	s.Hops.HandOver = handOvers.Histogram()
	if w.deadlineBolt != nil {
		w.deadlineBolt.report(&s)
	}
	return s
}

func (t *task) reportInto(s *stats.Snapshot, profile *profiler) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stats.Counters, t.stats.Gauges = t.metrics.Read()
	s.Components[t.c.id].Add(&t.stats)
	profile.add(&t.profiler)
	for _, f := range t.flows {
		s.Edges[f.edge.id] += f.tuples
	}
	for _, e := range t.c.outputs { // what it has sent, and its receivers have yet to take
		channels := t.channels[e.id]
		for i := range channels {
			s.Components[e.to.id].Queue += uint64(channels[i].unread.Load())
		}
	}
	if r, ok := t.role.(interface{ report(*stats.Snapshot) }); ok {
		r.report(s)
	}
}
