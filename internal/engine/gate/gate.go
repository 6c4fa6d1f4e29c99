// Package gate holds the role of the task that runs a race, join or gather.
package gate

import (
	"context"
	"fmt"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// Gate is the [task.Part] of a race, join or gather. For each forked tuple, an Acc gathers the branches' values.
//
// A gate that forks over a list has one branch in the graph, and sends each item down that. To its forks, and to the
// functions here, each item is a branch.
type Gate[In, Item, Acc, Out any] struct {
	// Start returns the Acc of a forked tuple, and its number of branches. For a list it runs user code.
	Start func(forked In) (values Acc, branches int)
	// Item returns what goes down a branch.
	Item    func(values *Acc, branch int) Item
	Collect []Collector[Acc] // by branch of the graph
	// Merge returns what the gate emits. A branch that has not answered may have left some values.
	Merge func(values *Acc, answered func(branch int) bool) []Out
}

// Collector adds the values of one branch of the graph to an Acc. It is a [Collect] of the branch's type.
type Collector[Acc any] interface {
	collect(m exchange.Message, find func(*wire.Header) (values *Acc, branch int))
}

// Collect adds one value to an Acc.
type Collect[Acc, T any] func(values *Acc, branch int, v T)

func (add Collect[Acc, T]) collect(m exchange.Message, find func(*wire.Header) (*Acc, int)) {
	b := m.(*exchange.Batch)
	results := b.Values.(*column.Of[T]).Values
	for i, h := range b.Headers.From(0) {
		if values, branch := find(&h); values != nil {
			add(values, branch, results[i])
		}
	}
}

// Assign makes each task a gate's.
func (part *Gate[In, Item, Acc, Out]) Assign(tasks []*task.Task) {
	for _, t := range tasks {
		g := &gate[In, Item, Acc, Out]{part: part, in: exchange.NewInbox(&t.Port), out: exchange.NewRelay[Out](&t.Port, spec.MainOutput)}
		g.forks, g.scale = newForks(t, g), weight.For[In]()
		for i := range part.Collect {
			branch := exchange.NewRelay[Item](&t.Port, spec.BranchOutput(i))
			if g.holdsBack() {
				branch.NeverBlock()
			}
			g.branches = append(g.branches, branch)
		}
		t.SetRole(g, task.Capabilities{Handlers: exchange.Handlers{Receiver: g, Owner: g, Canceller: g}})
	}
}

// gate is the role of a race, join or gather. It owns the tuples in its branches as a spout owns its
// roots, and so learns when a branch has ended, whether it yields no value or many. Meanwhile the
// forked tuple stays here, and keeps its epoch open; the gate needs no markers from its branches.
//
// The gate moves the values, and its forks decide what becomes of them.
type gate[In, Item, Acc, Out any] struct {
	*forks
	part     *Gate[In, Item, Acc, Out]
	in       exchange.Inbox
	scale    *weight.Scale // of In
	out      *exchange.Relay[Out]
	branches []*exchange.Relay[Item]
}

func (*gate[In, Item, Acc, Out]) Open(context.Context) error { return nil }
func (g *gate[In, Item, Acc, Out]) Demand() queue.Demand     { return g.in.Demand() }
func (*gate[In, Item, Acc, Out]) Stop()                      {}

func (g *gate[In, Item, Acc, Out]) Begin(start recovery.Start) {
	g.in.StartAt(start.Epoch)
	g.floor, g.next = start.Seq, start.Seq
	if g.Env.Origin.Replacement() {
		g.SkipTo(start, false)
		g.Port.TTuples.SkipTo(start.Seq)
	}
}

func (g *gate[In, Item, Acc, Out]) Step() bool {
	if g.hurryNext() {
		return true
	}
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
	if g.in.Blocked() || g.full(g.in.HasUrgent()) {
		return false
	}
	b, moved := g.in.Front()
	if b == nil {
		return moved
	}
	h, v, extra := b.Headers.At(b.Next), b.Values.(*column.Of[In]).Values[b.Next], 0
	if b.Extra() > 0 {
		extra = b.Values.Weighed(g.scale, b.Next, b.Next+1).Extra()
	}
	b.Next++
	g.Port.Credit(&b.Envelope)
	g.Port.Dequeued(&h, &b.Envelope)
	switch {
	case h.Token == 0 || !g.wanted(&h, b.Epoch):
	case g.Component.Each:
		g.Defer(&listing[In, Item, Acc, Out]{gate: g, header: h, epoch: b.Epoch, forked: v, extra: extra})
	default:
		values, branches := g.part.Start(v)
		g.fork(&h, b.Epoch, extra, &values, branches)
	}
	return true
}

// listing is the deferred call that asks the user for the list of a forked tuple.
type listing[In, Item, Acc, Out any] struct {
	gate   *gate[In, Item, Acc, Out]
	header wire.Header
	epoch  uint64
	forked In
	extra  int

	values Acc
	items  int
	err    error
}

func (l *listing[In, Item, Acc, Out]) Run() {
	l.err = guard.Describe(guard.Call(func() error {
		l.values, l.items = l.gate.part.Start(l.forked)
		return nil
	}))
}

func (l *listing[In, Item, Acc, Out]) Conclude() {
	g, h := l.gate, &l.header
	g.ReadClock()
	switch least := g.Component.AtLeast; {
	case l.err != nil:
		g.Port.Fail(h, l.epoch, fmt.Errorf("listing the items: %w", l.err))
	case l.items > spec.MaxItems:
		g.Port.Fail(h, l.epoch, fmt.Errorf("the list has %d items; give at most %d, or put several in one", l.items, spec.MaxItems))
	case l.items < least:
		g.Port.Fail(h, l.epoch, fmt.Errorf("the list has %d items, but at least %d must answer; lower that number if so short a list will do", l.items, least))
	case g.wanted(h, l.epoch):
		g.fork(h, l.epoch, l.extra, &l.values, l.items)
	}
}

func (g *gate[In, Item, Acc, Out]) hold(epoch uint64)    { g.in.Hold(epoch) }
func (g *gate[In, Item, Acc, Out]) release(epoch uint64) { g.in.Release(epoch) }
func (g *gate[In, Item, Acc, Out]) held() bool           { return g.in.Held() }

func (g *gate[In, Item, Acc, Out]) congested(route int, urgent bool) bool {
	return g.branches[route].Congested(urgent)
}

func (g *gate[In, Item, Acc, Out]) send(route int, h *wire.Header, f *fork, branch int) {
	g.branches[route].PassOne(h, f.epoch, g.part.Item(f.values.(*Acc), branch))
}

func (g *gate[In, Item, Acc, Out]) merge(f *fork) {
	g.out.PassOne(&f.Header, f.epoch, g.part.Merge(f.values.(*Acc), f.Answered)...)
}

func (g *gate[In, Item, Acc, Out]) Accept(m exchange.Message) {
	e := m.Head()
	if e.Edge().Grouping != spec.Return {
		g.in.Accept(m)
		return
	}
	if g.Port.DeferDecoding(e) {
		return
	}
	g.part.Collect[e.Edge().Branch].collect(m, func(h *wire.Header) (*Acc, int) {
		if f, branch := g.collecting(h, e); f != nil {
			return f.values.(*Acc), branch
		}
		return nil, 0
	})
	for _, h := range e.Headers.From(0) {
		if h.Owner == g.ID {
			g.Port.Waited(&h, e, g.Component.ID)
			g.returned(&h)
		}
	}
}

func (g *gate[In, Item, Acc, Out]) Inspect(time.Duration) deadline.Instant {
	return min(g.inspect(), g.in.Expire())
}

func (g *gate[In, Item, Acc, Out]) Progress() (stats.TaskProgress, bool) {
	p := g.in.Progress()
	if p.Wait == stats.WaitInput && g.in.Held() || p.Wait == stats.WaitTurn && g.full(g.in.HasUrgent()) {
		p.Wait = stats.WaitBranches
	}
	return p, true
}
