package operator

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
)

// ticker is the [trigger] that calls Tick.
type ticker struct {
	pair *pair
	next deadline.Instant
	// from is the first epoch that the bolt's input has covered since it last ticked. restoredFrom is what
	// the checkpoint has for that, or 0.
	from, restoredFrom uint64
	// emitted is set if the latest tick has emitted anything, and final once the tick at the end of the input has begun.
	emitted, final bool

	// calls and watermark are the pair's count of calls, and the watermark that it had passed on, as of
	// the latest tick. restored is set until the first tick, if keyed state may hold what an earlier run has
	// gathered for it.
	calls     uint64
	watermark time.Time
	restored  bool
}

func (t *ticker) step() bool {
	if t.next == deadline.Never {
		t.next = t.pair.Now.Add(t.pair.Component.Calls.Tick)
	}
	if t.pair.Now < t.next || t.held() {
		return false
	}
	t.tick()
	return true
}

func (t *ticker) alarm() deadline.Instant {
	if t.held() {
		return deadline.Never
	}
	return t.next
}

// held reports whether a tick would add to a queue that is already overdrawn.
func (t *ticker) held() bool { return t.emitted && t.pair.Port.Blocked(false) }

func (t *ticker) tick() {
	p, from := t.pair, t.from
	t.from = p.in.Epoch()
	if !p.in.Aligned() { // or else what it takes from keyed state must leave in the epoch whose checkpoint will lack it
		t.from = max(t.from, p.epochs.latest)
	}
	t.calls, t.watermark, t.restored = p.Stats.Calls, p.epochs.passed, false
	t.emitted = p.concludeRootless(p.callRootless(from, t.from, p.user.ticker))
	// Ticks keep their phase. Those that fell due meanwhile are skipped, so that a slow Tick
	// cannot starve the input.
	if period, behind := p.Component.Calls.Tick, p.Now.Sub(t.next); behind >= 0 {
		t.next = t.next.Add((behind/period + 1) * period)
	}
}

// holdBack keeps a watermark behind the tuples that the bolt may have gathered for its next tick.
func (t *ticker) holdBack(w wire.Watermark) wire.Watermark {
	if p := t.pair; p.user.ticker != nil && (p.Stats.Calls > t.calls || t.restored) {
		return w.Awake().Until(t.watermark)
	}
	t.watermark = t.pair.epochs.passed
	return w
}
