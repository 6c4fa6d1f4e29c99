package operator

import (
	"errors"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/outbox"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

// epochs is a pair's progress through the ends of epochs.
type epochs struct {
	stage stage
	// hadFinished is set if an earlier run of the task has ended the last epoch.
	hadFinished bool
	// latest is the newest epoch that the bolt has seen a tuple of.
	latest uint64
	// from is the first epoch that the bolt's input has covered since it last ended an epoch.
	from uint64
	// lost holds the epochs whose work on keyed state went with the task that this one replaces.
	lost perfguard.Span

	// told is set once the bolt has heard of the end of the epoch that is ending. It is set before the
	// call, so that a call that hangs is not made again.
	told bool
	// restUntil keeps an EndEpoch that is slow against the epoch from taking all the task's time.
	restUntil deadline.Instant
	// retryAt is when EndEpoch is tried again during an outage, and 0 otherwise.
	retryAt deadline.Instant
	outage  task.Outage
	// calls and watermark are the pair's count of calls, and the watermark that the bolt saw, as of the latest EndEpoch.
	calls     uint64
	watermark time.Time

	horizon time.Time
	// passed is the pair's watermark at the end of the latest epoch, and beforeCalls what that was before the
	// first call since the latest EndEpoch. declared is the hold that the latest EndEpoch has asked for, if it has.
	passed, beforeCalls time.Time
	declared            *time.Time
}

// stage says how far a pair's input has come.
type stage uint8

const (
	open       stage = iota
	sealed           // the open epoch's results have been judged, and are leaving the shadow store
	passedLast       // the last epoch's marker has been sent
	closing
)

// eventTime is how far event time has come at the end of an epoch.
type eventTime struct{ watermark, horizon time.Time }

// inputTime returns the event time of the pair's input.
func (p *pair) inputTime() eventTime { return eventTime{p.Stats.Watermark, p.epochs.horizon} }

// toldTime returns the event time that the bolt sees. A shadowed sink's input may be many epochs ahead
// of what it has been given.
func (p *pair) toldTime() eventTime {
	if p.shadow != nil {
		return p.shadow.released
	}
	return p.inputTime()
}

// stepEpoch takes one step towards ending an epoch whose input is complete, and reports whether it could.
func (p *pair) stepEpoch() bool {
	m, all := p.in.Marker(), &p.epochs
	e := bolt.Epoch{Number: m.Epoch, Last: m.Last, Resumes: m.Resumes}
	p.Stats.Watermark, all.horizon = m.Watermark.Advance(p.Stats.Watermark), m.Horizon.Advance(all.horizon)
	switch {
	case all.hadFinished:
	case p.shadow == nil:
		if done, moved := p.stepEnd(e); !done {
			return moved
		}
	case all.stage == open:
		m.Damage = m.Damage.Then(p.Port.Damage(m.Epoch))
		if p.shadow.seal(e, p.inputTime(), m.Summary) {
			all.stage = sealed
		}
		return all.stage == sealed
	case !p.Env.Saver.Durable && p.shadow.sealed.Len() > 0:
		return false
	}
	all.stage = open
	if m.Last {
		all.stage = passedLast
	}
	m.Watermark = p.holdBack(m.Watermark)
	if p.dating != nil {
		p.dating.endEpoch(&m)
	}
	p.provenance.addTo(&m.Summary)
	if p.user.gathers() || p.timers != nil {
		m.Ahead = max(m.Ahead, p.in.Ahead())
	}
	p.in.EndEpoch(m, p.aggregates())
	p.save(m.Epoch, m.Last)
	return true
}

// stepEnd takes one step towards telling the bolt that an epoch has ended. It reports whether that is
// done, and whether anything has happened.
func (p *pair) stepEnd(e bolt.Epoch) (done, moved bool) {
	switch all := &p.epochs; {
	case p.timers != nil && p.timers.await(e):
	case e.Last && p.user.ticker != nil && !p.ticker.final:
		p.ticker.final = true
		p.ticker.tick()
		if p.timers != nil { // for those that it has set
			p.timers.awaited = 0
		}
	case p.Now < all.retryAt:
		return false, false
	case p.user.ender != nil && !all.told && (e.Last || p.Now >= all.restUntil || p.owesEnd()):
		all.told, all.retryAt = true, 0
		p.callEndEpoch(e)
	default:
		all.told = false
		return true, true
	}
	return false, true
}

func (p *pair) callEndEpoch(e bolt.Epoch) {
	all, inv, ender := &p.epochs, p.inline, p.user.ender
	from, began, unavailable := min(all.from, e.Number), p.Now, false
	all.from = e.Number + 1
	e.HandOver = e.Resumes && p.Env.Succeeded()
	if e.HandOver && p.Component.Needs.Unaware {
		e.Last, e.Resumes, e.HandOver = false, false, false
	}
	err := p.callRootless(from, e.Number, func(c bolt.Caller) error {
		inv.scope.EndsEpoch = true
		inv.mailer.Releases(outbox.Call{Writer: e.Writer, Epoch: e.Number, Index: outbox.EndEpoch})
		err := ender(c, e)
		unavailable = errors.Is(err, bolt.ErrUnavailable) // which calls the error's methods
		return err
	})
	if unavailable && !e.Repeat {
		p.undo(inv)
		p.reset(inv)
		all.from, all.told, all.retryAt = from, false, p.Now.Add(all.outage.Failed(err))
		return
	}
	all.outage.End()
	if err == nil {
		all.declared = inv.scope.Held
	}
	p.concludeRootless(err)
	all.calls, all.watermark = p.Stats.Calls, p.toldTime().watermark
	if took := p.Now.Sub(began); took > p.Env.Graph.Spec.Epoch/2 {
		all.restUntil = p.Now.Add(took)
	}
}

// owesEnd reports whether the epoch must not be merged into the next, because it has brought the bolt
// something that a checkpoint or a release takes to be dealt with. Such epochs cannot pile up for
// ever: once the spouts' windows are full, the later epochs bring nothing.
func (p *pair) owesEnd() bool {
	checkpointed := p.Env.Saver.On && (p.Component.Kind == spec.Sink || p.Env.Origin.Policy == recovery.Rewind)
	relied := p.shadow != nil || p.state != nil || checkpointed
	return relied && (p.Stats.Calls > p.epochs.calls || p.toldTime().watermark.After(p.epochs.watermark))
}

// holdBack returns the watermark that the pair passes on at the end of an epoch. That must not overtake the
// tuples that the bolt has yet to pass on. A tuple that is no straggler is no earlier than the watermark was when it came.
func (p *pair) holdBack(w wire.Watermark) wire.Watermark {
	all := &p.epochs
	all.passed = p.Stats.Watermark
	if p.Component.Calls.HoldsNothing {
		return w
	}
	if w.IdleKnown && !all.passed.IsZero() { // what has led past an idle partition here may have been held back then
		w.Idle = max(w.Idle, wire.Nanos(all.passed))
	}
	own := all.passed
	if all.declared != nil {
		if w = w.Until(*all.declared); all.declared.Before(own) {
			own = *all.declared
		}
	}
	if p.timers != nil {
		w = p.timers.holdBack(w, own)
	}
	// This hold, the timers' and the ticker's come to an end by themselves, so they stand even if the input is idle.
	if p.user.ender != nil && p.Stats.Calls > all.calls { // this epoch is merged into the next
		w = w.Awake().Until(all.beforeCalls)
	} else {
		all.beforeCalls = all.passed
	}
	return p.ticker.holdBack(w)
}
