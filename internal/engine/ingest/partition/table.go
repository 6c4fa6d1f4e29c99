// Package partition follows a spout task's tuples from Emit until they are admitted or shed: where each
// lay in its source, and how far event time has come there. It has no goroutine, clock or I/O.
//
// Tuples are known by their ordinal, which counts them as they are emitted.
package partition

import (
	"iter"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// Place is the position of some emitted tuples whose offsets follow each other.
type Place struct {
	Partition string
	Offset    int64
	// First and End bound the tuples among the values that were emitted together.
	First, End int
}

// Notice is what a spout says in place of a tuple: that some records yield none, that a position has
// moved, or that a partition is gone. It has an ordinal, and waits its turn like a tuple, so that a
// checkpoint holds both its position and its effect, or neither.
type Notice struct {
	// Forget is set if the partition is gone. The fields after Partition then mean nothing.
	Forget    bool
	Partition string
	// Offset is the last record's, if Placed is set.
	Offset  int64
	Placed  bool
	Outcome outcome.Outcome
	// Records is negative if their number is unknown, and 0 if the notice is about no record.
	Records int64
	Cause   error
	// Labels holds the labels of some of the records.
	Labels []trace.Label
	// Sifted is set if the records were shed as they were emitted. They have no Cause, and like tuples an ordinal each.
	Sifted bool
}

// Ordinals returns how many ordinals the notice takes.
func (n *Notice) Ordinals() int {
	if n.Sifted {
		return int(n.Records)
	}
	return 1
}

// Absorb adds the sifted records that follow the notice's own, and reports whether it could.
func (n *Notice) Absorb(next *Notice) bool {
	if !n.Sifted || !next.Sifted || next.Labels != nil || n.Placed != next.Placed || n.Partition != next.Partition {
		return false
	}
	n.Records, n.Offset = n.Records+next.Records, next.Offset
	return true
}

// Table holds the partitions of one spout task. The spout's goroutine adds tuples while the task passes
// them, so it is safe for concurrent use.
type Table struct {
	component string
	rules     Watermarks

	mu     sync.Mutex
	byName map[string]*partition
	// tellsLag is set by the first SetLag, and lagTold is the time of the latest.
	tellsLag bool
	lagTold  deadline.Instant
	// plain takes the tuples that have no position, with their ordinals as offsets.
	plain partition
	// shed stands for the partitions of the tuples that are shed. Those move the horizon, and no watermark.
	shed partition
	// nowhere takes the notices that have no position.
	nowhere partition
	// previous is the partition whose times were last seen.
	previous *partition
	// ahead holds the tuples that have not been passed, in order.
	ahead queue.FIFO[Span]
	// times holds their event times, if they have any, from the ordinal timesFrom on.
	times     queue.FIFO[int64]
	timesFrom uint64
	// losses is of all notices so far, and passed counts the records that have been passed.
	losses losses
	passed uint64
}

type partition struct {
	name string
	// placed is set for the partitions that the spout has named.
	placed bool
	// gone is set if the spout's latest word on it was to forget it.
	gone bool
	// note is what its next tuples are annotated with.
	note string
	// salt plus an offset is the id of a root.
	salt uint64
	// next is the position after the last tuple that was passed, if moved is set.
	next  wire.Position
	moved bool
	// waiting counts its tuples that have not been passed, and unread those still in the source.
	waiting, unread int64
	clock           clock
}

// Span is some tuples of one partition whose ordinals and offsets follow each other.
type Span struct {
	First, End uint64 // ordinals

	of     *partition
	offset int64
	note   string
	losses losses // up to its first tuple, and that too
}

// ID returns the id of the root that its first tuple becomes. The ids of the others follow.
func (s *Span) ID() uint64 { return s.of.salt + uint64(s.offset) }

// Partition returns the name of its partition, and false if its tuples have no position.
func (s *Span) Partition() (name string, placed bool) { return s.of.name, s.of.placed }

// After returns the position that follows its first n tuples.
func (s *Span) After(n int) wire.Position {
	return wire.Position{Offset: s.offset + int64(n), Note: s.note}
}

// NewTable returns an empty table. The ids of roots that have no position count on from salt.
func NewTable(component string, rules Watermarks, salt uint64) *Table {
	return &Table{component: component, rules: rules, byName: map[string]*partition{}, plain: partition{salt: salt}}
}

// Start records that the spout begins to read; one that never emits is idle a while later. An earlier
// run has read the named partitions, and with plain it may have read tuples that have no position. latest is
// the latest event time that it has seen, or NoTime.
func (t *Table) Start(read iter.Seq[string], plain bool, latest int64, now deadline.Instant) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.plain.clock = clock{heard: now, resumed: plain, earlier: momentAt(latest)}
	for name := range read {
		c := &t.named(name, now).clock
		c.resumed, c.earlier = true, momentAt(latest)
	}
}

func (t *Table) named(name string, now deadline.Instant) *partition {
	p := t.byName[name]
	if p == nil {
		p = &partition{name: name, placed: true, salt: xxhash.Sum64String(t.component + "/" + name), clock: clock{heard: now}}
		t.byName[name] = p
	}
	p.gone = false
	return p
}

// Add takes n tuples from an ordinal on. Some may have places, and all or none have event times.
func (t *Table) Add(first uint64, n int, places []Place, times []int64, now deadline.Instant) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.times.Push(times...)
	done := 0
	push := func(p *partition, end int, offset int64) {
		if end > done {
			t.push(p, first+uint64(done), end-done, offset, now)
			done = end
		}
	}
	for _, place := range places {
		push(&t.plain, place.First, int64(first)+int64(done))
		push(t.named(place.Partition, now), place.End, place.Offset)
	}
	push(&t.plain, n, int64(first)+int64(done))
}

func (t *Table) push(p *partition, first uint64, n int, offset int64, now deadline.Instant) {
	p.waiting, p.clock.heard = p.waiting+int64(n), now
	if all := t.ahead.All(); len(all) > 0 { // tuples that were handed over one by one may still be admitted together
		if last := &all[len(all)-1]; last.of == p && last.End == first && last.losses == t.losses &&
			last.After(int(last.End-last.First)) == (wire.Position{Offset: offset, Note: p.note}) {
			last.End += uint64(n)
			return
		}
	}
	t.ahead.Push(Span{First: first, End: first + uint64(n), of: p, offset: offset, note: p.note, losses: t.losses})
}

// AddNotice is Add for a notice. timed says whether the spout's tuples have event times.
func (t *Table) AddNotice(ordinal uint64, n *Notice, timed bool, now deadline.Instant) {
	t.mu.Lock()
	defer t.mu.Unlock()
	count := n.Ordinals()
	for i := 0; timed && i < count; i++ {
		t.times.Push(NoTime)
	}
	p, first := &t.nowhere, n.Offset-int64(count-1)
	if n.Placed {
		p = t.named(n.Partition, now)
	} else if n.Sifted {
		p, first = &t.plain, int64(ordinal)
	}
	if n.Records == 0 { // a partition that is only skipped along is as silent as before
		now = p.clock.heard
	}
	t.losses.add(ordinal, n)
	t.push(p, ordinal, count, first, now)
	if old := t.byName[n.Partition]; n.Forget && old != nil {
		old.gone, old.note, old.unread = true, "", 0
	}
}

// Annotate sets the note of a partition's next tuples.
func (t *Table) Annotate(name, note string, now deadline.Instant) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.named(name, now).note = note
}

// Forget removes a partition, unless the spout has used it again since its notice.
func (t *Table) Forget(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.byName[name]; p != nil && p.gone {
		delete(t.byName, name)
	} else if p != nil {
		p.moved = false
	}
}

// SetLag records how much of a partition is unread.
func (t *Table) SetLag(name string, unread int64, now deadline.Instant) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.named(name, now)
	if p.unread != 0 { // it has had nothing to read only since now
		p.clock.heard = now
	}
	p.unread, t.tellsLag, t.lagTold = unread, true, now
}

// LagAge returns how long ago the spout last said how much is unread, and false if it never has.
func (t *Table) LagAge(now deadline.Instant) (age time.Duration, told bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.tellsLag {
		return 0, false
	}
	return now.Sub(t.lagTold), true
}

// HasUnread reports whether any partition has tuples that have not been admitted, or cannot be reached.
func (t *Table) HasUnread() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.byName {
		if p.unread != 0 {
			return true
		}
	}
	return t.ahead.Len() > 0
}

// Lag returns how much of all partitions is unread.
func (t *Table) Lag() (unread uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.byName {
		unread += uint64(max(0, p.unread))
	}
	return unread
}
