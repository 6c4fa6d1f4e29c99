package operator

import (
	"context"
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// maxForks is how many undecided forks a gate task holds before it stops taking input.
const maxForks = 1 << 14

// Gate is the [task.Part] of a race or join. For each forked tuple, an Acc gathers the branches' values.
type Gate[In, Acc, Out any] struct {
	Collect []Collector[Acc] // by branch
	// Merge returns what the gate emits. For a race, winner is the branch that won.
	Merge func(forked In, values *Acc, winner int) []Out
}

// Collector adds one branch's values to an Acc. It is a [Collect] of the branch's type.
type Collector[Acc any] interface {
	collect(m exchange.Message, find func(*wire.Header) *Acc)
}

// Collect adds one value to an Acc.
type Collect[Acc, T any] func(values *Acc, v T)

func (add Collect[Acc, T]) collect(m exchange.Message, find func(*wire.Header) *Acc) {
	b := m.(*exchange.Batch[T])
	for i, h := range b.Headers.From(0) {
		if values := find(&h); values != nil {
			add(values, b.Values[i])
		}
	}
}

// Assign makes each task a gate's.
func (part *Gate[In, Acc, Out]) Assign(tasks []*task.Task) {
	for _, t := range tasks {
		g := &gate[In, Acc, Out]{
			Task: t, part: part, in: exchange.NewInbox[In](&t.Port), out: exchange.NewRelay[Out](&t.Port, spec.MainOutput),
			forks: map[uint64]*fork[In, Acc]{}, behind: make([]queue.FIFO[uint64], len(part.Collect)),
		}
		for i := range part.Collect {
			g.branches = append(g.branches, exchange.NewRelay[In](&t.Port, spec.BranchOutput(i)))
		}
		t.SetRole(g, task.Capabilities{Handlers: exchange.Handlers{Receiver: g, Owner: g, Canceller: g}})
	}
}

// gate is the role of a race or join. It owns the tuples in its branches as a spout owns its
// roots, and so learns when a branch has ended, whether it yields no value or many. Meanwhile the
// forked tuple stays here, and keeps its epoch open; the gate needs no markers from its branches.
type gate[In, Acc, Out any] struct {
	*task.Task
	part      *Gate[In, Acc, Out]
	in        exchange.Inbox[In]
	out       *exchange.Relay[Out]
	branches  []*exchange.Relay[In]
	cancelled lineage.Cancelled

	forks       map[uint64]*fork[In, Acc]
	floor, next uint64 // all undecided forks are between these
	// behind lists, for each branch of a race, the forks that wait for it to catch up.
	behind []queue.FIFO[uint64]
}

type fork[In, Acc any] struct {
	lineage.Fork
	epoch  uint64
	value  In
	values Acc
}

func (*gate[In, Acc, Out]) Open(context.Context) error { return nil }
func (*gate[In, Acc, Out]) Alarm() deadline.Instant    { return deadline.Never }
func (g *gate[In, Acc, Out]) Demand() queue.Demand     { return g.in.Demand() }
func (*gate[In, Acc, Out]) Report(*stats.Snapshot)     {}
func (*gate[In, Acc, Out]) Stop()                      {}

func (g *gate[In, Acc, Out]) Begin(start recovery.Start) {
	g.in.StartAt(start.Epoch)
	g.floor, g.next = start.Seq, start.Seq
	if g.Env.Origin.Replacement() {
		g.SkipTo(start, false)
		g.Port.TTuples.SkipTo(start.Seq)
	}
}

func (g *gate[In, Acc, Out]) Step() bool {
	if g.in.Complete() {
		m := g.in.Marker()
		g.in.EndEpoch(m, false)
		if m.Last {
			g.Retire()
		}
		return true
	}
	if g.catchUp() {
		return true
	}
	if g.in.Blocked() || g.full() {
		return false
	}
	b, moved := g.in.Front()
	if b == nil {
		return moved
	}
	h, v := b.Headers.At(b.Next), b.Values[b.Next]
	b.Next++
	g.Port.Credit(&b.Envelope)
	g.Port.Dequeued(&h, &b.Envelope)
	switch {
	case h.Token == 0:
	case g.cancelled.Has(&h):
		g.Stats.Cancelled++
	case h.Hard && h.Deadline <= g.Now:
		g.Port.Expire(&h, b.Epoch)
	default:
		g.fork(&h, b.Epoch, v)
	}
	return true
}

// full reports whether the gate holds maxForks forks, or every branch is congested.
func (g *gate[In, Acc, Out]) full() bool {
	for _, branch := range g.branches {
		if !branch.Congested(g.in.HasUrgent()) {
			return len(g.forks) >= maxForks
		}
	}
	return true
}

func (g *gate[In, Acc, Out]) fork(h *wire.Header, epoch uint64, v In) {
	seq, kind := g.next, g.Component.Kind
	f := &fork[In, Acc]{Fork: lineage.NewFork(h, kind, len(g.branches)), epoch: epoch, value: v}
	g.forks[seq] = f
	g.next++
	g.in.Hold(epoch)
	g.Stats.Calls++
	g.Env.Activity.Note()
	g.Port.TTuples.Add(h.Deadline, g.floor, wire.Ticket{Seq: seq})
	for i, branch := range g.branches {
		if kind == spec.Race && branch.Congested(h.Priority > 0) {
			g.behind[i].Push(seq)
		} else {
			g.startBranch(seq, f, i)
		}
	}
}

// catchUp starts a fork that was held back from a branch, and reports whether there was one.
func (g *gate[In, Acc, Out]) catchUp() bool {
	for i := range g.behind {
		waiting := &g.behind[i]
		for waiting.Len() > 0 && g.forks[waiting.All()[0]] == nil {
			waiting.Drop(1)
		}
		if waiting.Len() > 2*maxForks { // the oldest is stuck, and nearly all the rest are decided
			waiting.DeleteFunc(func(seq uint64) bool { return g.forks[seq] == nil })
		}
		if waiting.Len() > 0 && !g.branches[i].Congested(false) {
			seq := waiting.Pop()
			g.startBranch(seq, g.forks[seq], i)
			return true
		}
	}
	return false
}

func (g *gate[In, Acc, Out]) startBranch(seq uint64, f *fork[In, Acc], i int) {
	inner := f.Header
	inner.Origin += inner.Seq - seq
	inner.Owner, inner.Seq, inner.Branch, inner.Token = g.ID, seq, uint8(i), wire.FullToken
	g.branches[i].PassOne(&inner, f.epoch, f.value)
}

// awaiting returns the fork of a tuple that came back, or nil if the fork or that branch has ended.
func (g *gate[In, Acc, Out]) awaiting(seq uint64, branch uint8) *fork[In, Acc] {
	if f := g.forks[seq]; f != nil && f.Awaits(branch) {
		return f
	}
	return nil
}

func (g *gate[In, Acc, Out]) Accept(m exchange.Message) {
	e := m.Head()
	if e.Edge().Grouping != spec.Return {
		g.in.Accept(m)
		return
	}
	if g.Port.DeferDecoding(e) {
		return
	}
	g.part.Collect[e.Edge().Branch].collect(m, func(h *wire.Header) *Acc {
		if f := g.awaiting(h.Seq, h.Branch); f != nil && h.Owner == g.ID {
			return &f.values
		}
		return nil
	})
	for _, h := range e.Headers.From(0) {
		if h.Owner == g.ID {
			g.Port.Waited(&h, e, g.Component.ID)
			g.returned(&h)
		}
	}
}

func (g *gate[In, Acc, Out]) Acknowledge(a *wire.Acks) {
	for i := range a.Misses {
		m := &a.Misses[i]
		if f := g.awaiting(m.Seq, m.Branch); f != nil && f.Miss(m.Branch, m.Trail, g.Now) {
			g.giveUp(m.Seq, f, m.Cause)
		}
	}
	for _, h := range a.Done.From(0) {
		g.returned(&h)
	}
}

// returned takes back the token of a tuple, and merges the fork if that was all it waited for.
func (g *gate[In, Acc, Out]) returned(h *wire.Header) {
	if f := g.awaiting(h.Seq, h.Branch); f != nil && f.Ack(h) {
		g.out.PassOne(&f.Header, f.epoch, g.part.Merge(f.value, &f.values, int(h.Branch))...)
		g.decide(h.Seq, f)
	}
}

func (g *gate[In, Acc, Out]) giveUp(seq uint64, f *fork[In, Acc], cause wire.Cause) {
	g.Port.Miss(&f.Header, f.epoch, cause)
	g.decide(seq, f)
}

// decide frees a fork, and cancels what is left of its branches.
func (g *gate[In, Acc, Out]) decide(seq uint64, f *fork[In, Acc]) {
	delete(g.forks, seq)
	g.in.Release(f.epoch)
	for g.floor < g.next && g.forks[g.floor] == nil {
		g.floor++
	}
	if f.Running() {
		g.Port.CancelFork(seq, g.floor)
	}
}

func (g *gate[In, Acc, Out]) CancelForks(c *wire.Cancel) {
	g.cancelled.Add(c)
	for seq, f := range g.forks {
		if g.cancelled.Has(&f.Header) {
			g.Stats.Cancelled++
			g.decide(seq, f)
			g.Wake()
		}
	}
}

// Inspect frees the forks whose branches have not even reported that they expired.
func (g *gate[In, Acc, Out]) Inspect(time.Duration) deadline.Instant {
	due := deadline.Never
	for seq, f := range g.forks {
		switch silent := f.Header.Deadline.Add(lineage.Silence); {
		case !f.Header.Hard:
		case silent < g.Now:
			g.giveUp(seq, f, wire.Cause{Outcome: outcome.Expired, Component: g.Component.ID, Error: lineage.NoWord})
			g.Wake()
		default:
			due = min(due, silent)
		}
	}
	return min(due, g.in.Expire())
}

func (g *gate[In, Acc, Out]) PeerReplaced(peer int) {
	if slices.Contains(g.Component.BranchWorkers, peer) {
		cause := g.LostWith(peer)
		for seq, f := range g.forks {
			g.giveUp(seq, f, cause)
		}
	}
	g.Port.TTuples.PeerReplaced(peer, g.next)
}

func (g *gate[In, Acc, Out]) Progress() (stats.TaskProgress, bool) {
	p := g.in.Progress()
	if p.Wait == stats.WaitInput && g.in.Held() || p.Wait == stats.WaitTurn && g.full() {
		p.Wait = stats.WaitBranches
	}
	return p, true
}
