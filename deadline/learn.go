package deadline

import "time"

const (
	// minLevel bounds how far a call that stopped early is extrapolated.
	minLevel = 0.1
	// Sizes outside this range count as unknown.
	minSize, maxSize = 1e-9, 1e19
	// patience is how long a bolt may miss the guarantee on every call before the figures that
	// set its budget are doubted.
	patience = 500 * time.Millisecond
)

// pair is what the deadline bolt has learned of one bolt.
type pair struct {
	lengths window
	// byClass holds the same samples by class of hardware, and leased holds each class's length in the current
	// leases.
	byClass map[string]*window
	leased  map[string]classLength
	elastic bool
	record  record
	// cancellable is set downstream of a race or gather, where a call may stop because it is not wanted.
	cancellable bool
	// starving is set while every call since starvingSince has fallen short of the guarantee.
	starving      bool
	starvingSince Instant
}

// learn takes in a request's measurements, leaving out those that make no sense.
func (b *Bolt) learn(now Instant, r *TTupleRequest) {
	for _, t := range r.Transits {
		if t.Edge >= 0 && t.Edge < len(b.transits) {
			// The error of two clocks can make a short transit negative.
			b.transits[t.Edge].add(now, Sample{Elapsed: t.Time})
		}
	}
	for _, m := range r.Measurements {
		if m.Node < 0 || m.Node >= len(b.pairs) || b.graph.Nodes[m.Node].Passive {
			continue
		}
		p := &b.pairs[m.Node]
		for _, s := range m.Samples {
			p.observe(now, s, r.Class, b.leaseOn(m.Node, r.Class).Length, b.guarantee)
			if s.Elapsed >= 0 && s.Level >= 0 && s.Level <= 1 {
				early := !s.Elastic || (s.Elapsed < s.Budget && !p.cancellable)
				p.record.add(&s, early && s.Level >= b.lowestGuarantee)
			}
		}
		if p.starving && now >= p.starvingSince.Add(patience) {
			b.forgetAfter(m.Node, p.starvingSince)
			p.starving = false
		}
	}
}

// observe takes in one sample of a bolt whose lease has the given length.
func (p *pair) observe(now Instant, s Sample, class string, length time.Duration, guarantee float64) {
	if levelValid := s.Level >= 0 && s.Level <= 1; s.Elapsed < 0 || (s.Elastic && !levelValid) {
		return
	}
	if sizeValid := s.Size >= minSize && s.Size <= maxSize; !sizeValid {
		s.Size = 0
	}
	short := s.Elastic && s.Level < guarantee
	if short && !p.starving {
		p.starvingSince = now
	}
	p.starving = short
	if s.Elastic {
		p.elastic = true
		s.Elapsed = s.needed()
		// A call that hardly began gives only a lower bound, which must not pull the length down.
		if s.Level < minLevel && s.Elapsed < length {
			return
		}
	}
	p.lengths.add(now, s)
	if w := p.on(class); w != nil {
		w.add(now, s)
	}
}

// forgetAfter drops what is known of the edges and bolts downstream of a node that have not been
// measured since the given instant. A bolt that is always rejected sends nothing on, so figures
// from a stall further down would otherwise keep its budget too short for ever.
func (b *Bolt) forgetAfter(node int, since Instant) {
	reached := make([]bool, len(b.pairs))
	reached[node] = true
	for _, n := range b.shape.Order() {
		if !reached[n] {
			continue
		}
		for _, e := range b.shape.Edges(n) {
			to := b.graph.Edges[e].To
			reached[to] = true
			b.transits[e].forgetIfSilent(since)
			b.pairs[to].lengths.forgetIfSilent(since)
			for _, w := range b.pairs[to].byClass {
				w.forgetIfSilent(since)
			}
		}
	}
}
