package engine

import (
	"time"

	"github.com/gale-stream/gale/internal/wire"
)

// holding keeps a pair's watermark from overtaking the tuples that its bolt has yet to pass on.
// A tuple that is no straggler is no earlier than the watermark was when it came.
type holding struct {
	// declared is what the latest EndEpoch has asked for, if it has.
	declared *time.Time
	// passed is the pair's watermark at the end of the latest epoch. endWatermark and tickWatermark are what
	// that was before the first call since the latest EndEpoch, and since the latest Tick.
	passed, endWatermark, tickWatermark time.Time
	// tickCalls is the pair's count of calls as of the latest Tick. restored is set until the first, if keyed
	// state may hold what an earlier run has gathered for that.
	tickCalls uint64
	restored  bool
}

// holdBack returns the watermark that the pair passes on at the end of an epoch.
func (p *pair[In, Out]) holdBack(w wire.Watermark) wire.Watermark {
	h := &p.holding
	if h.passed = p.stats.Watermark; p.c.Calls.HoldsNothing {
		return w
	}
	if w.IdleKnown && !h.passed.IsZero() { // what has led past an idle partition here may have been held back then
		w.Idle = max(w.Idle, wire.Nanos(h.passed))
	}
	if h.declared != nil {
		w = w.Until(*h.declared)
	}
	// These two holds come to an end by themselves, so they stand even if the input is idle.
	if p.user.ender != nil && p.stats.Calls > p.endCalls { // this epoch is merged into the next
		w = w.Awake().Until(h.endWatermark)
	} else {
		h.endWatermark = h.passed
	}
	if p.user.ticker != nil && (p.stats.Calls > h.tickCalls || h.restored) {
		w = w.Awake().Until(h.tickWatermark)
	} else {
		h.tickWatermark = h.passed
	}
	return w
}
