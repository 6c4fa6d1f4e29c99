package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

// Bolt is the [Part] of a bolt or sink.
type Bolt[In, Out any] struct {
	New   func() bolt.Bolt[In, Out]
	Sides []Side
	// State, if set, makes the bolts in place of New.
	State State[In, Out]
}

func (b *Bolt[In, Out]) newRole(t *task) role {
	p := &pair[In, Out]{
		task: t, part: b, in: newInbox[In](t), out: newOutlet[Out](t, spec.MainOutput),
		flying: map[*invocation[Out]]struct{}{}, stride: 1,
	}
	for _, side := range b.Sides {
		p.sides = append(p.sides, side.connect(t))
	}
	p.inline = p.newInvocation()
	p.nextTick = deadline.Never
	if t.c.Calls.Shadow > 0 {
		p.shadow = newShadow[In](t)
	}
	if b.State != nil {
		p.memory = b.State.newMemory(t)
	}
	p.outage = outage{t: t, what: "ending an epoch"}
	p.plain = t.c.Calls.Waits == 0 && t.c.Calls.Retries == 0 && p.shadow == nil &&
		t.c.Within == spec.Branch{} && !t.w.perTuple
	return p
}

// pair is the role of a user's bolt together with its performance bolt.
type pair[In, Out any] struct {
	*task
	part  *Bolt[In, Out]
	user  instance[In, Out]
	in    inbox[In]
	out   outlet[Out]
	sides []sideOutlet

	// inline is for calls that run on the executor. An I/O bolt's run on their own goroutines.
	inline *invocation[Out]
	flying map[*invocation[Out]]struct{}
	idle   []*invocation[Out]

	// plain is set while nothing about the bolt needs attention for each tuple. Its calls then run
	// in strides, with one reading of the clock for each.
	plain    bool
	stride   int
	striding *batch[In]    // what the latest stride was taken from
	lastCall time.Duration // how long it took
	lap      lap

	retries   retries[In]
	shadow    *shadow[In]
	memory    memory[In, Out] // nil without keyed state
	cancelled cancellations
	epochs
	provenance provenance
	replay     replay
	asking     *questions
	probed     deadline.Instant
	rejected   perfguard.RejectNotification
	notified   deadline.Instant
}

// instance is a user's bolt with its optional methods looked up.
type instance[In, Out any] struct {
	bolt.Bolt[In, Out]
	ticker   bolt.Ticker[Out]
	ender    bolt.EpochEnder[Out]
	withheld func(*bolt.SinkCall, In) error
}

// gathers reports whether the bolt may emit what it has seen later on.
func (i *instance[In, Out]) gathers() bool { return i.ticker != nil || i.ender != nil }

// aggregates reports whether the bolt carries what it has seen over to later emits.
func (p *pair[In, Out]) aggregates() bool { return p.memory != nil || p.user.gathers() }

// holdsWork reports whether the bolt may have work in it that no root accounts for any more.
func (i *instance[In, Out]) holdsWork() bool {
	_, closes := i.Bolt.(io.Closer)
	return closes || i.gathers()
}

// acknowledgedByDefault reports whether a spout upstream acknowledges at each commit, and the user has not chosen to lose roots.
func (p *pair[In, Out]) acknowledgedByDefault() bool {
	return p.w.program.spec.Recovery == "" && slices.ContainsFunc(p.c.spouts, func(c *component) bool { return c.Source.Commits })
}

// TickProblem and TickRemedy refuse a bolt that has Tick, and neither EndEpoch nor keyed state.
const (
	TickProblem = "what it gathers for Tick would be lost in a restart"
	TickRemedy  = "keep that in keyed state, or pass it on in an EndEpoch method, which may be empty if it gathers nothing"
)

func (p *pair[In, Out]) instantiate(ctx context.Context) (instance[In, Out], error) {
	newBolt := p.part.New
	if p.memory != nil {
		newBolt = p.memory.newBolt
	}
	b := newBolt()
	i := instance[In, Out]{Bolt: b}
	if b == nil {
		return i, errNilInstance
	}
	if err := p.checkOptions(b); err != nil {
		return i, err
	}
	i.ender, _ = b.(bolt.EpochEnder[Out])
	switch sink := b.(type) {
	case bolt.WithheldHandler[In]:
		i.withheld = sink.Withheld
	case bolt.Accumulator[In]:
		i.withheld = sink.Omit
	}
	if p.c.Calls.Tick > 0 {
		if i.ticker, _ = b.(bolt.Ticker[Out]); i.ticker == nil {
			return i, errors.New("it has TickEvery, but no Tick method")
		}
	}
	if i.ticker != nil && i.ender == nil && p.memory == nil && p.w.saver.durable && (p.w.rewinds || p.acknowledgedByDefault()) {
		return i, errors.New(TickProblem + "; " + TickRemedy)
	}
	if i.ender != nil && !p.c.Calls.Gathers {
		return i, errors.New("it has EndEpoch, which the instance that its constructor gave to Build had not")
	}
	if i.ender != nil && p.c.Within != (spec.Branch{}) {
		return i, errors.New("it has EndEpoch, which a bolt inside a race or join must not")
	}
	if opener, ok := b.(bolt.Opener); ok {
		return i, opener.Open(ctx, p.info())
	}
	return i, nil
}

func (p *pair[In, Out]) open(ctx context.Context) error {
	user, err := p.instantiate(ctx)
	if err == nil {
		p.mu.Lock()
		p.install(user)
		p.in.aligned = (user.ender != nil || p.memory != nil) && p.shadow == nil
		p.mu.Unlock()
	}
	return err
}

// install puts a bolt that is open to work.
func (p *pair[In, Out]) install(user instance[In, Out]) {
	if p.user = user; p.memory != nil {
		p.memory.bind(&p.inline.call.Scope().Index)
	}
}

func (p *pair[In, Out]) accept(parcel parcel) { p.in.push(parcel) }

func (p *pair[In, Out]) step() bool {
	switch {
	case p.passedLast && (p.shadow == nil || p.shadow.sealed.len() == 0):
		p.close()
	case p.user.Bolt == nil:
		p.reopen()
	case p.stepReplay():
	case p.tickDue():
		p.tick()
	case p.shadow != nil && p.stepSealed():
	case !p.passedLast && p.in.complete() && p.stepEpoch():
	case p.in.blocked() || p.saturated():
		return false
	case p.retries.due() <= p.now:
		p.retry()
	default:
		return p.retries.Len() < maxRetrying && p.stepInput()
	}
	return true
}

// saturated reports whether an I/O bolt is running all the calls that it may.
func (p *pair[In, Out]) saturated() bool {
	return p.c.Calls.Waits > 0 && len(p.flying) >= p.c.Calls.Waits
}

func (p *pair[In, Out]) alarm() deadline.Instant {
	at := deadline.Never
	if !p.tickHeld() {
		at = p.nextTick
	}
	if p.endAgain > 0 {
		at = min(at, p.endAgain)
	}
	if !p.blocked() && !p.saturated() {
		at = min(at, p.retries.due())
	}
	return at
}

func (p *pair[In, Out]) stepInput() bool {
	b, moved := p.in.front()
	if b == nil {
		return moved
	}
	p.latest = max(p.latest, b.Epoch)
	h := b.headers.At(b.next)
	if h.Owner == wire.NoOwner && p.aggregates() {
		p.absorb(h.Seq)
	} else if p.plain && p.stride > 1 && !h.Hard && h.Token != 0 {
		p.runStride(b, &h)
		return true
	}
	lease, answered := p.leaseFor(&b.envelope, &h)
	if !answered {
		return moved
	}
	a := attempt[In]{header: h, epoch: b.Epoch, value: b.values[b.next], lease: lease, stray: b.stray}
	b.next++
	if h.Token != 0 {
		p.dequeue(&a.header, &b.envelope)
		p.consider(&a)
	}
	p.credit(&b.envelope, b.next)
	return true
}

// execute makes one call, and places what it emits.
func execute[In, Out any](b bolt.Bolt[In, Out], inv *invocation[Out], in In) (err error) {
	defer guard.Recover(&err)
	err = b.Execute((*bolt.Call[Out])(&inv.call), in)
	for i := 0; err == nil && i < len(inv.outputs); i++ {
		err = inv.outputs[i].place()
	}
	return err
}

func withhold[In, Out any](handle func(*bolt.SinkCall, In) error, c *call.Of[Out], in In) (err error) {
	defer guard.Recover(&err)
	return handle(any((*bolt.Call[Out])(c)).(*bolt.SinkCall), in) // only a sink is shadowed
}

// attempt is one try at one tuple.
type attempt[In any] struct {
	header wire.Header
	epoch  uint64
	value  In
	lease  *deadline.Lease
	// failures counts earlier tries. at is when the next is due.
	failures int
	at       deadline.Instant
	// settled is set for a result from the shadow store, and withheld if it missed its guarantee.
	settled, withheld bool
	stray             bool
	// result is the index of a settled one in its epoch.
	result int
}

// beforeCall sees to it that what earlier calls emitted does not wait too long behind the next.
func (p *pair[In, Out]) beforeCall() {
	switch {
	case p.sendBy == deadline.Never || p.c.Calls.Waits > 0:
	case p.now.Add(p.lastCall) >= p.sendBy:
		p.flush()
	default: // it may be slow all the same
		p.w.warden.watch(p.sendBy)
	}
}

// probeEvery is how often a tuple is run although it seems to have too little time left, so that
// a bad estimate corrects itself.
const probeEvery = 20 * time.Millisecond

// consider runs a tuple, unless it is not worth running.
func (p *pair[In, Out]) consider(a *attempt[In]) {
	h := &a.header
	if p.cancelled.has(h) {
		p.stats.Cancelled++
		return
	}
	p.beforeCall()
	if h.Hard {
		p.readClock()
		left := h.Deadline.Sub(p.now)
		hopeless := left < a.lease.Floor
		if left <= 0 || (hopeless && p.now.Sub(p.probed) < probeEvery) {
			p.expire(h, a.epoch)
			return
		}
		if hopeless {
			p.probed = p.now
		}
	}
	if p.shadow != nil && !a.settled {
		p.shadow.hold(a)
		return
	}
	p.launch(a)
}

// close ends a task whose last epoch has ended.
func (p *pair[In, Out]) close() {
	closer, ok := p.user.Bolt.(io.Closer)
	p.user.Bolt, p.closing = nil, true
	if ok {
		if err := p.chore(func(*bolt.Call[Out]) error { return closer.Close() }); err != nil {
			p.abort(fmt.Errorf("closing %s: %w", p.c.Name, err))
		}
	}
	p.notify()
	p.retire()
}

func (p *pair[In, Out]) stop() {
	p.mu.Lock()
	closer, ok := p.user.Bolt.(io.Closer)
	inCall := p.inline.running || len(p.flying) > 0
	p.mu.Unlock()
	if ok && !inCall {
		p.w.closeQuietly(p.task, closer)
	}
}
