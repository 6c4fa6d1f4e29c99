// Package operator holds the role of a task that runs a user's bolt or sink, which with its performance bolt is a pair.
//
// A bolt's code is entered only by [pair.enter] and left by [pair.leave], so every call, be it Execute, Tick or
// Close, is watched for hanging in the same way. A [trigger] makes the calls that no tuple causes.
//
// A pair does not know the types of its tuples. It moves them in columns, and makes its calls through package typed.
package operator

import (
	"cmp"
	"context"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/base/heap"
	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/engine/typed"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// Bolt is the [task.Part] of a bolt or sink.
type Bolt struct {
	Types typed.Types
	// New makes a bolt of those types.
	New   func() any
	Sides []typed.Side
	// State, if set, makes the bolts in place of New.
	State State
	// Batched is set for a batch bolt, and Results for a sink that may be shadowed.
	Batched func(ctx context.Context, code any, items []*typed.Call) error
	Results typed.Results
	// EventTime, if set, gives its output event time, in place of any that its input has. Its watermarks follow that.
	EventTime  typed.EventTime
	Watermarks partition.Watermarks
}

// Assign makes each task a pair's.
func (part *Bolt) Assign(tasks []*task.Task) {
	for _, t := range tasks {
		p := newPair(t, part)
		can := task.Capabilities{Handlers: exchange.Handlers{Receiver: &p.in, Canceller: p, Asker: &p.asker}, Checkpointed: p}
		if p.shadow != nil {
			can.Shadow = p.shadow
		}
		if p.state != nil {
			can.Stateful = p.state
		}
		t.SetRole(p, can)
	}
}

// pair is the role of a user's bolt together with its performance bolt.
type pair struct {
	*task.Task
	part *Bolt
	user instance
	// unopened is a bolt that had to be made before its state was loaded, if its code is set.
	unopened instance
	in       exchange.Inbox
	out      exchange.Outlet
	sides    []exchange.Outlet // parallel to the part's

	// inline is for calls that run on the executor. An I/O bolt's calls run on their own goroutines, and
	// are flying meanwhile.
	inline *invocation
	flying map[*invocation]struct{}
	spare  []*invocation

	strides    strides
	retries    heap.Heap[deadline.Instant, *attempt]
	cancelled  lineage.Cancelled
	asker      timing.Asker
	probe      timing.Probe
	rejections rejections

	state    *state    // nil without keyed state
	timers   *timers   // nil without an OnTimer method
	dating   *dating   // nil unless it gives its output event time
	shadow   *shadow   // nil unless it is a shadowed sink
	hedges   *hedges   // nil unless it hedges
	batches  *batcher  // nil unless it is a batch bolt
	triggers []trigger // in the order in which they get their steps
	ticker   ticker
	replay   replay

	epochs     epochs
	buffer     buffer
	provenance provenance
}

// trigger makes calls of the bolt that time causes, and not the next tuple. It gets its step ahead of any input.
type trigger interface {
	// step makes a call if one is due, and reports whether it has done anything.
	step() bool
	// alarm returns when step will have something to do, even if no mail comes.
	alarm() deadline.Instant
}

func newPair(t *task.Task, part *Bolt) *pair {
	c, budgets := t.Component, t.Env.Budgets
	p := &pair{
		Task: t, part: part, in: exchange.NewInbox(&t.Port), out: exchange.NewOutlet(&t.Port, spec.MainOutput),
		flying: map[*invocation]struct{}{}, asker: budgets.NewAsker(t.ID),
		strides: strides{
			size: 1, pacer: budgets.NewPacer(c.ID),
			allowed: c.Calls.Waits == 0 && c.Calls.Retries == 0 && c.Calls.Batch == 0 && !c.Shadowed() && !c.InBranch() && !budgets.PerTuple(),
		},
		epochs: epochs{outage: t.NewOutage("ending an epoch")},
	}
	for _, side := range part.Sides {
		p.sides = append(p.sides, exchange.NewOutlet(&t.Port, side.Name))
	}
	if part.EventTime != nil {
		p.dating = &dating{task: t, rules: part.Watermarks, input: &p.in, ahead: map[uint64][]dated{}}
	}
	p.inline = p.newInvocation()
	p.ticker, p.replay = ticker{pair: p, next: deadline.Never}, replay{pair: p}
	if part.State != nil {
		p.state, p.triggers = &state{Store: part.State.newStore(stateConfig(t)), task: t}, append(p.triggers, &p.replay)
	}
	if c.Calls.Timers {
		p.timers = &timers{pair: p}
		p.triggers = append(p.triggers, p.timers)
	}
	if c.Calls.Tick > 0 {
		p.triggers = append(p.triggers, &p.ticker)
	}
	if c.Calls.Hedge > 0 {
		p.hedges = &hedges{pair: p, policy: timing.NewHedger(c.Calls.Hedge, c.Calls.HedgeAfter)}
		p.triggers = append(p.triggers, p.hedges)
	}
	if part.Batched != nil {
		p.batches = &batcher{pair: p, policy: timing.NewBatcher(c.Calls.BatchWait, c.Calls.Length), values: part.Types.Input.Empty()}
		p.triggers = append(p.triggers, p.batches)
	}
	if c.Shadowed() {
		p.shadow, p.triggers = newShadow(t, part), append(p.triggers, releaser{p})
	}
	return p
}

func (p *pair) Step() bool {
	switch {
	case p.epochs.stage == passedLast && (p.shadow == nil || p.shadow.sealed.Len() == 0):
		p.close()
	case p.user.code == nil:
		p.reopen()
	case p.stepTriggers():
	case p.user.buffers && p.bufferFull():
		return p.writeEarly()
	case p.epochs.stage < passedLast && p.in.Complete() && !p.awaitsLastCalls() && p.stepEpoch():
	case p.retryAt() <= p.Now && p.mayRetry():
		p.retry()
	case !p.in.Blocked() && !p.saturated() && !p.laden() && p.stepInput():
	default:
		return p.timers != nil && p.timers.stepNow()
	}
	return true
}

func (p *pair) stepTriggers() bool {
	for _, t := range p.triggers {
		if t.step() {
			return true
		}
	}
	return false
}

func (p *pair) Alarm() deadline.Instant {
	at := cmp.Or(p.epochs.retryAt, deadline.Never)
	for _, t := range p.triggers {
		at = min(at, t.alarm())
	}
	if p.mayRetry() {
		at = min(at, p.retryAt())
	}
	return at
}

func (p *pair) Demand() queue.Demand { return p.in.Demand() }

// hasInput reports whether a tuple waits in the queue, or for a retry that is due.
func (p *pair) hasInput() bool {
	return p.retryAt() <= p.Now || p.in.Demand().Since != deadline.Never
}

// saturated reports whether an I/O bolt is running all the calls that it may.
func (p *pair) saturated() bool {
	most := p.Component.Calls.Waits
	return most > 0 && len(p.flying) >= most
}

// laden reports whether the task must take no more input until some of the tuples that it has in hand have left.
func (p *pair) laden() bool {
	return p.retries.Len() >= maxRetrying || p.Port.Laden() || p.shadow != nil && p.shadow.overflows()
}

// aggregates reports whether the bolt carries what it has seen over to later emits.
func (p *pair) aggregates() bool { return p.state != nil || p.user.gathers() }

// attempt is one try at one tuple.
type attempt struct {
	header wire.Header
	epoch  uint64
	// values holds its value at the index at. They are borrowed, so whatever keeps the attempt must copy the value.
	values column.Column
	at     int
	lease  *deadline.Lease
	// since is when the tuple began its latest wait: in the inbox, or for the rest of its batch.
	since deadline.Instant
	// bytes is the memory of the value. It may be 0 for one that has no extra weight, unless that is to be shadowed.
	bytes int
	// failures counts earlier tries.
	failures int
	// stray is set if the tuple's true epoch is an earlier one.
	stray bool
	// A result that leaves the shadow store is judged, and withheld if it has missed its guarantee. result
	// is its index in its epoch.
	judged, withheld bool
	result           int
}

func (a *attempt) extra() int { return a.bytes / weight.Unit }

// stepInput takes the next tuple, or a stride of them.
func (p *pair) stepInput() bool {
	b, moved := p.in.Front()
	if b == nil {
		return moved
	}
	p.epochs.latest = max(p.epochs.latest, b.Epoch)
	h := b.Headers.At(b.Next)
	if p.mayStride(&h) && p.runStride(b, &h) {
		return true
	}
	lease, answered := p.asker.LeaseFor(&h, &b.Headers, b.Next, &b.Questions)
	if !answered {
		return moved
	}
	a := attempt{header: h, epoch: b.Epoch, values: b.Values, at: b.Next, lease: lease, since: b.Sent, stray: b.Stray}
	if p.shadow != nil || b.Extra() > 0 {
		a.bytes = b.Values.Weighed(p.part.Types.Scale, b.Next, b.Next+1).Bytes()
	}
	p.cover(h.Owner, b.Headers.Tickets[b.Next:][:1])
	b.Next++
	if h.Token != 0 {
		p.Port.Dequeued(&a.header, &b.Envelope)
		p.consider(&a)
	}
	p.Port.Credit(&b.Envelope)
	return true
}

// cover comes before the calls on some tuples. If they are aggregates, what a bolt that aggregates emits next covers all
// that they cover.
func (p *pair) cover(owner wire.TaskID, tickets []wire.Ticket) {
	if owner == wire.NoOwner && p.aggregates() {
		for _, t := range tickets {
			p.ticker.from, p.epochs.from = min(p.ticker.from, t.Seq), min(p.epochs.from, t.Seq)
		}
	}
}

// consider runs a tuple, unless it is not worth running.
func (p *pair) consider(a *attempt) {
	h := &a.header
	if p.cancelled.Has(h) {
		p.Stats.Cancelled++
		return
	}
	if p.Component.Calls.Waits == 0 {
		p.Port.BeforeCall(p.strides.lastCall)
	}
	if h.Hard {
		p.ReadClock()
		if p.probe.Hopeless(h.Deadline, a.lease, p.Now) {
			p.Port.Expire(h, a.epoch)
			return
		}
	}
	switch {
	case p.shadow != nil && !a.judged:
		p.shadow.hold(a)
	case p.batches != nil:
		p.batches.add(a)
	default:
		p.launch(a)
	}
}

func (p *pair) CancelForks(c *wire.Cancel) {
	p.cancelled.Add(c)
	cancelled := func(inv *invocation) bool { return p.cancelled.Has(&inv.header) }
	count := func(*invocation) { p.Stats.Cancelled++ }
	if p.inline.running {
		p.dismissTuples(p.inline, cancelled, count)
	}
	for inv := range p.flying {
		p.dismissTuples(inv, cancelled, count)
	}
}

func (p *pair) PeerReplaced(peer int) {
	if p.shadow != nil && p.shadow.full {
		p.shadow.tellSpouts()
	}
	p.asker.PeerReplaced(peer)
}
