package engine

import (
	"slices"

	"github.com/gale-stream/gale/internal/observe/stats"
)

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
		c.countStragglers(&s)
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
	t.stats.Outage = t.metrics.Outage()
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

func (p *pair[In, Out]) report(s *stats.Snapshot) {
	own := &s.Components[p.c.id]
	if p.outage.tries > 0 {
		own.Outage = p.outage.cause
	}
	if p.shadow != nil {
		own.Unwritten += uint64(p.shadow.unwritten())
		s.ReleaseWait = s.ReleaseWait.Plus(p.shadow.waits.Histogram())
	}
}

// countStragglers lowers the levels of the run and of the component's spouts by the stragglers that nothing reads.
func (c *component) countStragglers(s *stats.Snapshot) {
	const name = "stragglers"
	if c.Calls.Window == "" || slices.ContainsFunc(c.outputs, func(e *edge) bool { return e.Output == name }) {
		return
	}
	n := s.Components[c.id].Counters[name]
	s.Components[c.id].Stragglers = n
	s.Tally.Stragglers += n
	for _, source := range c.spouts {
		s.Components[source.id].Roots.Tally.Stragglers += n
	}
	if c.app != nil {
		s.Applications[c.app.index].Tally.Stragglers += n
	}
}
