package engine

import (
	"context"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// maxForks is how many undecided forks a gate task holds before it stops taking input.
const maxForks = 1 << 14

// Gate is the [Part] of a race or join. For each forked tuple, an Acc gathers the branches' values.
type Gate[In, Acc, Out any] struct {
	Collect []Collector[Acc] // by branch
	// Merge gives what the gate emits. For a race, winner is the branch that won.
	Merge func(forked In, values *Acc, winner int) []Out
}

// Collector adds one branch's values to an Acc. It is a [Collect] of the branch's type.
type Collector[Acc any] interface {
	collect(p parcel, find func(*wire.Header) *Acc)
}

// Collect adds one value to an Acc.
type Collect[Acc, T any] func(values *Acc, v T)

func (add Collect[Acc, T]) collect(p parcel, find func(*wire.Header) *Acc) {
	b := p.(*batch[T])
	for i, h := range b.headers.From(0) {
		if values := find(&h); values != nil {
			add(values, b.values[i])
		}
	}
}

func (part *Gate[In, Acc, Out]) newRole(t *task) role {
	g := &gate[In, Acc, Out]{
		task: t, part: part, in: newInbox[In](t), out: newRelay[Out](t, spec.MainOutput),
		forks: map[uint64]*fork[In, Acc]{}, held: make([]fifo[uint64], len(part.Collect)),
	}
	for i := range part.Collect {
		g.branches = append(g.branches, newRelay[In](t, spec.BranchOutput(i)))
	}
	return g
}

// gate is the role of a race or join. It owns the tuples in its branches as a spout owns its
// roots, and so learns when a branch has ended, whether it yields no value or many. Meanwhile the
// forked tuple stays here, and keeps its epoch open; the gate needs no marks from its branches.
type gate[In, Acc, Out any] struct {
	*task
	part      *Gate[In, Acc, Out]
	in        inbox[In]
	out       *relay[Out]
	branches  []*relay[In]
	cancelled cancellations

	forks       map[uint64]*fork[In, Acc]
	floor, next uint64 // all undecided forks are between these
	// held lists, for each branch of a race, the forks that wait for it to catch up.
	held []fifo[uint64]
}

type fork[In, Acc any] struct {
	header   wire.Header
	epoch    uint64
	value    In
	values   Acc
	branches []branch
	running  int
}

type branch struct {
	pending uint64 // the shares that are still out; 0 once it has ended
	level   float64
	trail   wire.Trail
}

func (*gate[In, Acc, Out]) open(context.Context) error { return nil }
func (*gate[In, Acc, Out]) alarm() deadline.Instant    { return deadline.Never }
func (*gate[In, Acc, Out]) stop()                      {}

func (g *gate[In, Acc, Out]) step() bool {
	if g.in.complete() {
		passage, last := g.in.peek()
		if g.in.endEpoch(passage, last, false); last {
			g.retire()
		}
		return true
	}
	if g.catchUp() {
		return true
	}
	if g.in.blocked() || len(g.forks) >= maxForks || g.congested() {
		return false
	}
	b, moved := g.in.front()
	if b == nil {
		return moved
	}
	h, v := b.headers.At(b.next), b.values[b.next]
	b.next++
	g.credit(&b.envelope, b.next)
	g.dequeue(&h, &b.envelope)
	switch {
	case h.Token == 0:
	case g.cancelled.has(&h):
		g.stats.Cancelled++
	case h.Hard && h.Deadline <= g.now:
		g.expire(&h, b.Epoch)
	default:
		g.fork(&h, b.Epoch, v)
	}
	return true
}

// congested reports whether every branch of a race is behind.
func (g *gate[In, Acc, Out]) congested() bool {
	for _, out := range g.branches {
		if !out.congested(g.w.credit, g.in.urgent.len() > 0) {
			return false
		}
	}
	return true
}

func (g *gate[In, Acc, Out]) fork(h *wire.Header, epoch uint64, v In) {
	seq := g.next
	f := &fork[In, Acc]{header: *h, epoch: epoch, value: v, branches: make([]branch, len(g.branches)), running: len(g.branches)}
	g.forks[seq] = f
	g.next++
	g.in.hold(epoch)
	g.stats.Calls++
	g.w.activity.note()
	g.record(h.Deadline, g.floor, wire.Ticket{Seq: seq})
	for i, out := range g.branches {
		f.branches[i] = branch{pending: wire.FullToken, level: h.Level, trail: h.Trail}
		if g.c.Kind == spec.Race && out.congested(g.w.credit, h.Priority > 0) {
			g.held[i].push(seq)
		} else {
			g.startBranch(seq, f, i)
		}
	}
}

// catchUp starts a fork that was held back from a branch, and reports whether there was one.
func (g *gate[In, Acc, Out]) catchUp() bool {
	for i := range g.held {
		held := &g.held[i]
		for held.len() > 0 && g.forks[held.all()[0]] == nil {
			held.drop(1)
		}
		if held.len() > 2*maxForks { // the oldest is stuck, and nearly all the rest are decided
			held.deleteFunc(func(seq uint64) bool { return g.forks[seq] == nil })
		}
		if held.len() > 0 && !g.branches[i].congested(g.w.credit, false) {
			seq := held.pop()
			g.startBranch(seq, g.forks[seq], i)
			return true
		}
	}
	return false
}

func (g *gate[In, Acc, Out]) startBranch(seq uint64, f *fork[In, Acc], i int) {
	inner := f.header
	inner.Origin += inner.Seq - seq
	inner.Owner, inner.Seq, inner.Branch, inner.Token = g.id, seq, uint8(i), wire.FullToken
	g.branches[i].passOne(&inner, f.epoch, f.value)
}

// find returns the fork and branch of a tuple that came back, or nil if either has ended.
func (g *gate[In, Acc, Out]) find(seq uint64, i uint8) (*fork[In, Acc], *branch) {
	if f := g.forks[seq]; f != nil && int(i) < len(f.branches) && f.branches[i].pending != 0 {
		return f, &f.branches[i]
	}
	return nil, nil
}

func (g *gate[In, Acc, Out]) accept(p parcel) {
	e := p.head()
	if e.edge.Grouping != spec.Return {
		g.in.push(p)
		return
	}
	if e.decoding != nil {
		g.asides.waiting.push(e.decoding)
		return
	}
	g.part.Collect[e.edge.Branch].collect(p, func(h *wire.Header) *Acc {
		if f, _ := g.find(h.Seq, h.Branch); f != nil && h.Owner == g.id {
			return &f.values
		}
		return nil
	})
	for _, h := range e.headers.From(0) {
		if h.Owner == g.id {
			g.waited(&h, e, g.c.id)
			g.returned(&h)
		}
	}
}

func (g *gate[In, Acc, Out]) acknowledge(a *wire.Acks) {
	for i := range a.Misses {
		m := &a.Misses[i]
		f, b := g.find(m.Seq, m.Branch)
		if f == nil {
			continue
		}
		b.pending = 0
		overdue := f.header.Hard && g.now >= f.header.Deadline
		if f.running--; f.running == 0 || overdue || g.c.Kind == spec.Join {
			f.header.Trail = m.Trail
			g.miss(&f.header, f.epoch, m.Cause)
			g.decide(m.Seq, f)
		}
	}
	for _, h := range a.Done.From(0) {
		g.returned(&h)
	}
}

// returned takes back the share of a tuple, and merges the fork if that was all it waited for.
func (g *gate[In, Acc, Out]) returned(h *wire.Header) {
	f, b := g.find(h.Seq, h.Branch)
	if f == nil {
		return
	}
	b.level = min(b.level, h.Level)
	b.trail.Merge(h.Trail)
	if b.pending ^= h.Token; b.pending != 0 {
		return
	}
	f.header.Level = min(f.header.Level, b.level)
	f.header.Merge(b.trail)
	if f.running--; f.running > 0 && g.c.Kind == spec.Join {
		return
	}
	g.out.passOne(&f.header, f.epoch, g.part.Merge(f.value, &f.values, int(h.Branch))...)
	g.decide(h.Seq, f)
}

// decide frees a fork, and cancels what is left of its branches.
func (g *gate[In, Acc, Out]) decide(seq uint64, f *fork[In, Acc]) {
	delete(g.forks, seq)
	g.in.release(f.epoch)
	for g.floor < g.next && g.forks[g.floor] == nil {
		g.floor++
	}
	if f.running > 0 {
		g.cancel.Seqs, g.cancel.Floor = append(g.cancel.Seqs, seq), g.floor
	}
}

func (g *gate[In, Acc, Out]) cancelForks(c *wire.Cancel) {
	g.cancelled.add(c)
	for seq, f := range g.forks {
		if g.cancelled.has(&f.header) {
			g.stats.Cancelled++
			g.decide(seq, f)
			g.wake()
		}
	}
}

// patrol frees the forks whose branches have not even reported that they expired.
func (g *gate[In, Acc, Out]) patrol(time.Duration) deadline.Instant {
	due := deadline.Never
	for seq, f := range g.forks {
		if f.header.Hard && f.header.Deadline.Add(silence) < g.now {
			g.miss(&f.header, f.epoch, wire.Cause{Outcome: outcome.Expired, Component: g.c.id, Error: noWord})
			g.decide(seq, f)
			g.wake()
		} else if f.header.Hard {
			due = min(due, f.header.Deadline.Add(silence))
		}
	}
	return min(due, g.in.expire())
}
