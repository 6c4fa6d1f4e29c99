package operator

import (
	"errors"
	"math"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/state/keyed"
	"github.com/gale-stream/gale/internal/wire"
)

// timerSource is a bolt's timers, with their types hidden. It is used during a call.
type timerSource interface {
	// take removes the earliest timer of a clock, and returns false if that is after until.
	take(clock keyed.Clock, until int64) bool
	// fire calls OnTimer for the timer that was taken. now is the time of its clock.
	fire(c bolt.Caller, now int64) error
}

type keyedTimers[K comparable, V, Out any] struct {
	state   *keyed.State[K, V]
	handler bolt.TimerHandler[K, Out]
	taken   bolt.Timer[K]
	at      int64
}

func (t *keyedTimers[K, V, Out]) take(clock keyed.Clock, until int64) (ok bool) {
	t.taken = bolt.Timer[K]{Clock: bolt.Clock(clock)}
	if t.taken.Key, t.at, ok = t.state.TakeTimer(clock, until); t.at != keyed.AtOnce {
		t.taken.At = time.Unix(0, t.at).UTC()
	}
	return ok
}

func (t *keyedTimers[K, V, Out]) fire(c bolt.Caller, now int64) (err error) {
	defer t.state.Fired()
	defer guard.Recover(&err)
	t.taken.Flushed = t.at > now
	return t.handler.OnTimer(c.(*bolt.Call[Out]), t.taken)
}

// timers is the [trigger] that calls OnTimer. Like tuples, timers are dealt with in strides, under back-pressure.
//
// Timers of event time fall due at the end of an epoch, which then waits for them. Live tuples may overtake it, as
// they may any epoch that is held up. If it waits too long for the others, it ends without its timers. They then take
// turns with the next epoch's tuples, and the watermark that the task passes on stays behind.
type timers struct {
	pair *pair
	// watermark is how far timers of event time are being fired, while owed is set. With flush, all timers are.
	watermark   int64
	owed, flush bool

	// awaited is the latest epoch whose end has brought timers due. holding is set while that waits, at most until giveUp.
	awaited uint64
	holding bool
	giveUp  deadline.Instant
	// behind counts the epochs in a row at whose end timers of an earlier one were still owed.
	behind int
	// safe is the task's watermark as of an epoch whose timers have all fired, and latest as of the latest epoch.
	safe, latest time.Time

	// size is the most timers in the next stride. After a hang, the next alone of them get a call each.
	size, alone int
	// resting is set after a stride, and tuples go first until restUntil.
	resting   bool
	restUntil deadline.Instant
	// fired counts all calls, and clock is the latest processing time up to which timers have been taken.
	fired uint64
	clock int64
}

// maxBehind is for how many epochs timers may be left over, before an epoch waits for all of them.
const maxBehind = 4

// due returns a clock that has a timer to fire, how far its timers are due, and its time.
func (t *timers) due() (clock keyed.Clock, until, now int64, ok bool) {
	if t.owed {
		if until = t.watermark; t.flush {
			until = math.MaxInt64
		}
		if at, ok := t.pair.state.NextTimer(keyed.EventTime); ok && at <= until {
			return keyed.EventTime, until, t.watermark, true
		}
	}
	at, ok := t.pair.state.NextTimer(keyed.ProcessingTime)
	if !ok {
		return 0, 0, 0, false
	}
	if now = t.clock; !t.pair.replay.muted {
		now = time.Now().UnixNano()
	}
	if until = now; t.flush {
		until = math.MaxInt64
	}
	return keyed.ProcessingTime, until, now, at <= until
}

func (t *timers) step() bool {
	p := t.pair
	if t.holding && (p.Now >= t.giveUp || !t.owes()) {
		t.holding = false
		p.in.Release(t.awaited)
		return true
	}
	if t.resting {
		t.resting = p.Now < t.restUntil
		return false
	}
	return t.stepNow()
}

// stepNow is step for a task that has nothing else to do.
func (t *timers) stepNow() bool {
	return t.pair.epochs.stage < passedLast && !t.pair.Port.Blocked(false) && t.stride()
}

// owes reports whether timers are left that an epoch's end has brought due.
func (t *timers) owes() bool {
	if t.owed {
		clock, _, _, ok := t.due()
		t.owed = ok && (clock == keyed.EventTime || t.flush)
	}
	return t.owed
}

func (t *timers) alarm() deadline.Instant {
	p, at := t.pair, deadline.Never
	if t.holding {
		at = t.giveUp
	}
	if p.epochs.stage >= passedLast || p.Port.Blocked(false) {
		return at
	}
	if next, ok := p.state.NextTimer(keyed.ProcessingTime); ok {
		const longest = time.Minute // in case the clock is set
		at = min(at, p.Now.Add(min(max(time.Until(time.Unix(0, next)), 0), longest)))
	}
	return at
}

// await brings the timers due that an epoch's end does, the first time, and reports whether the epoch must wait for them.
func (t *timers) await(e bolt.Epoch) bool {
	p := t.pair
	if t.awaited == e.Number {
		return false
	}
	if t.behind++; !t.owes() {
		t.behind, t.safe = 0, t.latest
	}
	t.awaited = e.Number
	t.owe(e.Last && !e.Resumes)
	if !t.owes() {
		return false
	}
	patience := p.Env.Graph.Spec.Epoch / 4
	if target := p.Component.Target; target > 0 {
		patience = min(patience, target/4)
	}
	if t.holding, t.giveUp = true, p.Now.Add(patience); e.Last || t.behind >= maxBehind {
		t.giveUp = deadline.Never
	}
	p.in.Hold(e.Number)
	return true
}

// owe brings the timers due that the watermark has reached, or with flush all. A flush must come to an end, so
// it takes no timers for times that the input has not reached. Windows are known to end by themselves.
func (t *timers) owe(flush bool) {
	p := t.pair
	t.owed, t.flush, t.watermark = true, flush, wire.Nanos(p.Stats.Watermark)
	if flush && p.Component.Calls.Window == "" {
		p.state.LimitTimers(keyed.EventTime, max(t.watermark, wire.Nanos(p.epochs.horizon)))
		p.state.LimitTimers(keyed.ProcessingTime, math.MinInt64)
	}
}

// holdBack keeps a watermark behind what the timers that are left over will emit. own is its time.
func (t *timers) holdBack(w wire.Watermark, own time.Time) wire.Watermark {
	if t.latest = own; t.owes() {
		return w.Awake().Until(t.safe)
	}
	return w
}

var errTimerLevel = errors.New("OnTimer has no budget, so it must not call Achieved")

// stride fires some timers, and reports whether any were due. Each is a part of one call, and one that fails is the last.
func (t *timers) stride() bool {
	clock, until, now, ok := t.due()
	if !ok {
		t.owed = false
		return false
	}
	p, most := t.pair, max(t.size, 1)
	inv, source, session, began := p.inline, p.user.timers, p.user.session, p.Now
	if t.alone > 0 {
		t.alone, most = t.alone-1, 1
	}
	if clock == keyed.ProcessingTime {
		t.clock = max(t.clock, now)
	}
	inv.hurry.Store(false)
	inv.timers = most
	var fired int
	var failed int32
	err := p.callRootless(1, p.in.Epoch(), func(c bolt.Caller) error {
		scope := inv.scope
		for ; fired < most && failed == 0 && (fired == 0 || !inv.hurry.Load() && !inv.main.Heavy()) && source.take(clock, until); fired++ {
			part := scope.BeginTimer()
			err := source.fire(c, now)
			if scope.Cumulative {
				session.Unspend(part)
			}
			if scope.EndTimer(part); err == nil && scope.Achieved != 1 {
				err = errTimerLevel
			}
			if err != nil {
				scope.Achieved, failed = 1, part
				scope.DropFrom(part)
				scope.Omit(guard.Describe(err))
			}
		}
		return nil
	})
	if failed > 0 {
		p.state.Undo(failed)
	}
	p.concludeRootless(err)
	inv.timers = 0

	elapsed := p.Now.Sub(began)
	t.fired, t.size = t.fired+uint64(fired), min(timing.Stride(elapsed/time.Duration(max(fired, 1))), 4*most)
	t.resting, t.restUntil = true, p.Now.Add(elapsed)
	return true
}

// hung returns the first part to be undone of a stride that has hung. Which of several timers hung is not known, so
// they all fire again, each alone. One that hangs alone is given up.
func (t *timers) hung(inv *invocation) (part int32) {
	if inv.timers == 1 {
		return 1
	}
	t.alone = inv.timers
	return 0
}
