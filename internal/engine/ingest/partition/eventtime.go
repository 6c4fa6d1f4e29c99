package partition

import (
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
)

// Admitted moves event time past the first n tuples of a span, which must not have been passed.
func (t *Table) Admitted(s *Span, n int, now deadline.Instant) { t.see(s.of, s.First, n, now) }

// Shed moves the horizon past n tuples from an ordinal on, which must not have been passed.
func (t *Table) Shed(first uint64, n int, now deadline.Instant) { t.see(&t.shed, first, n, now) }

func (t *Table) see(p *partition, first uint64, n int, now deadline.Instant) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.times.Len() == 0 {
		return
	}
	var neighbour moment
	if t.previous != nil && t.previous != p {
		neighbour = t.previous.clock.latest()
	}
	p.clock.see(t.times.All()[first-t.timesFrom:][:n], neighbour, &t.rules, now)
	t.previous = p
}

// EndEpoch returns the watermark of all partitions, and the horizon of the tuples that have been admitted or shed.
func (t *Table) EndEpoch(now deadline.Instant) (w wire.Watermark, h wire.Horizon) {
	t.mu.Lock()
	defer t.mu.Unlock()
	add := func(p *partition) {
		w = w.Beside(p.clock.watermark(p.waiting > 0 || p.unread != 0, &t.rules, now))
		h = h.Beside(p.clock.horizon(&t.rules, now))
	}
	for _, p := range t.byName {
		add(p)
	}
	if p := &t.plain; len(t.byName) == 0 || p.moved || p.waiting > 0 {
		add(p)
	}
	return w, h.Beside(t.shed.clock.horizon(&t.rules, now)).Beside(t.nowhere.clock.horizon(&t.rules, now))
}
