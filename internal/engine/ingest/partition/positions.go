package partition

import (
	"sort"

	"github.com/gale-stream/gale/internal/wire"
)

// Pass moves the positions past all tuples before an ordinal. It returns the span that begins there, if any.
func (t *Table) Pass(ordinal uint64) Span {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.times.Len() > 0 && ordinal > t.timesFrom {
		t.times.Drop(int(ordinal - t.timesFrom))
		t.timesFrom = ordinal
	}
	for t.ahead.Len() > 0 {
		s := &t.ahead.All()[0]
		if n := int64(min(ordinal, s.End) - s.First); ordinal > s.First {
			s.First, s.offset, s.of.waiting = s.First+uint64(n), s.offset+n, s.of.waiting-n
			s.of.next, s.of.moved, t.passed = s.After(0), true, s.Through(0).Records
		}
		if s.First < s.End {
			return *s
		}
		t.ahead.Drop(1)
	}
	return Span{}
}

// Positions returns the positions of the partitions that have moved.
func (t *Table) Positions() map[string]wire.Position {
	t.mu.Lock()
	defer t.mu.Unlock()
	positions := map[string]wire.Position{}
	for name, p := range t.byName {
		if p.moved {
			positions[name] = p.next
		}
	}
	return positions
}

// ID returns the id of the root that a tuple will become. The tuple must not have been passed.
func (t *Table) ID(ordinal uint64) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.from(ordinal)[0]
	return s.ID() + ordinal - s.First
}

// Between calls f with the spans that hold the ordinals from first until end. The last is cut short there.
func (t *Table) Between(first, end uint64, f func(Span)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.from(first) {
		if s.First >= end {
			break
		}
		s.End = min(s.End, end)
		f(s)
	}
}

// from returns the spans that end after an ordinal. The lock must be held.
func (t *Table) from(ordinal uint64) []Span {
	all := t.ahead.All()
	return all[sort.Search(len(all), func(i int) bool { return all[i].End > ordinal }):]
}

// Find returns where the root with an id lay. Salts are far apart, so only one partition fits.
func (t *Table) Find(id uint64) (partition string, offset int64, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	const farthest = 1 << 48
	nearest := uint64(farthest)
	for name, p := range t.byName {
		if distance := id - p.salt; distance < nearest {
			nearest, partition = distance, name
		}
	}
	return partition, int64(nearest), nearest < farthest
}
