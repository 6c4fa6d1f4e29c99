package engine

import (
	"iter"
	"math/rand/v2"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/spout"
)

// partitions follows a spout task's tuples from Emit until they are admitted or shed: where each lay
// in its source, and how far event time has come there. Tuples are known by their ordinal, which
// counts them as they are emitted.
type partitions struct {
	component string
	rules     *Watermarks

	mu     sync.Mutex
	byName map[string]*partition
	// plain takes the tuples that have no position, with their ordinals as offsets.
	plain partition
	// shed stands for the partitions of the tuples that are shed. Those move the horizon, and no watermark.
	shed partition
	// nowhere takes the notices that have no position.
	nowhere partition
	// previous is the partition whose times were last seen.
	previous *partition
	// ahead holds the tuples that have not been passed, in order.
	ahead fifo[stretch]
	// times holds their event times, if they have any, from the ordinal timesFrom on.
	times     fifo[int64]
	timesFrom uint64
}

type partition struct {
	name string
	// placed is set for the partitions that the spout has named.
	placed bool
	// gone is set if the spout's latest word on it was to forget it.
	gone bool
	// note is the one that its next tuples get.
	note string
	// salt plus an offset is the id of a root.
	salt uint64
	// next is the position after the last tuple that was passed, if moved is set.
	next  wire.Position
	moved bool
	// waiting counts its tuples that have not been passed, and unread those still in the source.
	waiting, unread int64
	clock           partitionClock
}

// stretch is a run of tuples whose offsets follow each other.
type stretch struct {
	*partition
	first, end uint64 // ordinals
	offset     int64
	note       string
}

// after returns the position that follows the first n tuples.
func (s *stretch) after(n int) wire.Position {
	return wire.Position{Offset: s.offset + int64(n), Note: s.note}
}

func (ps *partitions) init(component string, rules *Watermarks) {
	ps.component, ps.rules, ps.byName, ps.plain.salt = component, rules, map[string]*partition{}, rand.Uint64()
}

// start is when the spout begins to read. One that never sends anything is idle a while later. An earlier
// run may have read some partitions, and tuples without a position.
func (ps *partitions) start(read iter.Seq[string], plain bool, now deadline.Instant) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.plain.clock = partitionClock{heard: now, resumed: plain}
	for name := range read {
		ps.named(name, now).clock.resumed = true
	}
}

func (ps *partitions) named(name string, now deadline.Instant) *partition {
	p := ps.byName[name]
	if p == nil {
		p = &partition{name: name, placed: true, salt: xxhash.Sum64String(ps.component + "/" + name), clock: partitionClock{heard: now}}
		ps.byName[name] = p
	}
	p.gone = false
	return p
}

// add takes n tuples from an ordinal on, some of which have places, and all or none event times.
func (ps *partitions) add(first uint64, n int, places []call.Place, times []int64, now deadline.Instant) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.times.push(times...)
	done := 0
	push := func(p *partition, end int, offset int64) {
		if end > done {
			ps.push(p, first+uint64(done), end-done, offset, now)
			done = end
		}
	}
	for _, place := range places {
		push(&ps.plain, place.First, int64(first)+int64(done))
		push(ps.named(place.Partition, now), place.End, place.Offset)
	}
	push(&ps.plain, n, int64(first)+int64(done))
}

func (ps *partitions) push(p *partition, first uint64, n int, offset int64, now deadline.Instant) {
	p.waiting, p.clock.heard = p.waiting+int64(n), now
	ps.ahead.push(stretch{partition: p, first: first, end: first + uint64(n), offset: offset, note: p.note})
}

// addNotice is add for a notice, which counts as one tuple.
func (ps *partitions) addNotice(ordinal uint64, n *call.Notice, times []int64, now deadline.Instant) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.times.push(times...)
	p := &ps.nowhere
	if n.Placed {
		p = ps.named(n.Partition, now)
	}
	if n.Records == 0 { // a partition that is only skipped along is as silent as before
		now = p.clock.heard
	}
	ps.push(p, ordinal, 1, n.Offset, now)
	if old := ps.byName[n.Partition]; n.Forget && old != nil {
		old.gone, old.note, old.unread = true, "", 0
	}
}

func (ps *partitions) annotate(name, note string, now deadline.Instant) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.named(name, now).note = note
}

// forget removes a partition, unless the spout has used it again since its notice.
func (ps *partitions) forget(name string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p := ps.byName[name]; p != nil && p.gone {
		delete(ps.byName, name)
	} else if p != nil {
		p.moved = false
	}
}

// find returns the position of the root with an id. Salts are far apart, so only one partition fits.
func (ps *partitions) find(id uint64) (at spout.Position, ok bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	const farthest = 1 << 48
	nearest := uint64(farthest)
	for name, p := range ps.byName {
		if offset := id - p.salt; offset < nearest {
			nearest, at = offset, spout.Position{Partition: name, Offset: int64(offset)}
		}
	}
	return at, nearest < farthest
}

func (ps *partitions) setLag(name string, unread int64, now deadline.Instant) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.named(name, now)
	if p.unread != 0 { // it has had nothing to read only since now
		p.clock.heard = now
	}
	p.unread = unread
}

// pass gets past all tuples before an ordinal, and returns the stretch that begins there, if any.
func (ps *partitions) pass(ordinal uint64) stretch {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.times.len() > 0 && ordinal > ps.timesFrom {
		ps.times.drop(int(ordinal - ps.timesFrom))
		ps.timesFrom = ordinal
	}
	for ps.ahead.len() > 0 {
		s := &ps.ahead.all()[0]
		if n := int64(min(ordinal, s.end) - s.first); ordinal > s.first {
			s.first, s.offset, s.waiting = s.first+uint64(n), s.offset+n, s.waiting-n
			s.next, s.moved = s.after(0), true
		}
		if s.first < s.end {
			return *s
		}
		ps.ahead.drop(1)
	}
	return stretch{}
}

// positions returns those of the partitions that have moved.
func (ps *partitions) positions() map[string]wire.Position {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	positions := map[string]wire.Position{}
	for name, p := range ps.byName {
		if p.moved {
			positions[name] = p.next
		}
	}
	return positions
}

func (ps *partitions) lag() (unread uint64) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.byName {
		unread += uint64(max(0, p.unread))
	}
	return unread
}

// see moves a partition's event time past n tuples from an ordinal on, which have not been passed.
func (ps *partitions) see(p *partition, first uint64, n int, now deadline.Instant) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.times.len() > 0 {
		p.clock.see(ps.times.all()[first-ps.timesFrom:][:n], ps.neighbourOf(p), ps.rules, now)
		ps.previous = p
	}
}

func (ps *partitions) neighbourOf(p *partition) moment {
	if ps.previous == nil || ps.previous == p {
		return moment{}
	}
	return ps.previous.clock.latest()
}

// endEpoch returns the watermark of all partitions, and the horizon of the tuples that have been admitted or shed.
func (ps *partitions) endEpoch(now deadline.Instant) (w wire.Watermark, h wire.Horizon) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	add := func(p *partition) {
		w, h = w.Beside(p.clock.watermark(p.waiting > 0 || p.unread != 0, ps.rules, now)), h.Beside(p.clock.horizon(ps.rules, now))
	}
	for _, p := range ps.byName {
		add(p)
	}
	if p := &ps.plain; len(ps.byName) == 0 || p.moved || p.waiting > 0 {
		add(p)
	}
	return w, h.Beside(ps.shed.clock.horizon(ps.rules, now)).Beside(ps.nowhere.clock.horizon(ps.rules, now))
}
