package bolt

import (
	"context"
	"math"
	"time"

	"github.com/gale-stream/gale/internal/engine/call"
)

// Call is a bolt's handle on one call. It must not be kept, nor used by two goroutines at once.
type Call[Out any] opaqueCall[Out]

type opaqueCall[Out any] = call.Of[Out]

func (c *Call[Out]) scope() *call.Scope { return (*call.Of[Out])(c).Scope() }

// Emit sends v on the main output. The value leaves when the call has returned and been confirmed.
func (c *Call[Out]) Emit(v Out) { (*call.Of[Out])(c).Emit(v) }

// EmitTo is [Call.Emit] for a stream with a direct grouping: v goes to the consumer's task with the given index.
// Consumers with other groupings ignore the index.
func (c *Call[Out]) EmitTo(task int, v Out) {
	c.scope().Main.Aim(task)
	c.Emit(v)
}

// Expired reports whether the call's budget is used up, or its result is no longer wanted. A bolt that can stop
// early polls Expired, and then reports its level with [Call.Achieved]. Expired reads the clock, so it is exact
// even when timers are late.
func (c *Call[Out]) Expired() bool { return c.Budget() == 0 }

// Enough is [Call.Expired] for a bolt that knows what fraction of its work is done. It reports whether the call's
// share of the time is used up and done is at least [Call.Required], or else the result is no longer wanted. So
// it never stops a call into a rejection, and can stop it sooner than Expired, which must allow for the slowest
// call. While the root has ample time, it lets a call run past its share. Report the level with [Call.Achieved].
func (c *Call[Out]) Enough(done float64) bool { return c.scope().Enough(done) }

// Budget returns how much of the call's budget is left. The budget allows for [Call.Required]: where that is 1, as
// by default, it is all the time that the call can use. Without a deadline, Budget returns the longest Duration.
func (c *Call[Out]) Budget() time.Duration {
	if left, limited := c.scope().Left(); limited {
		return left
	}
	return math.MaxInt64
}

// Size says how large this call's input is, in a unit of the bolt's choice. Gale fits the bolt's
// length to it, and gives larger tuples larger budgets. Call it before you look at the budget.
func (c *Call[Out]) Size(n int) { c.scope().SetSize(float64(max(n, 0))) }

// Achieved reports the fraction of the call's work that was done, from 0 to 1. The default is 1. A call that
// achieves less than [Call.Required] is rejected, and what it emitted is discarded. A number outside the range
// fails the call.
func (c *Call[Out]) Achieved(level float64) { c.scope().SetAchieved(level) }

// Required returns the least level that this call must achieve.
func (c *Call[Out]) Required() float64 { return c.scope().PTuple.Required() }

// Level returns the level of the tuple: the product of what the bolts on its path achieved. In a shadowed sink,
// it includes the level of the epochs that the result covers.
func (c *Call[Out]) Level() float64 { return c.scope().PTuple.Level }

// Epoch returns the number of the tuple's epoch.
func (c *Call[Out]) Epoch() uint64 { return c.scope().Epoch }

// FirstEpoch returns the first epoch that the tuple covers. That is the tuple's own epoch, unless it is an
// aggregate of earlier epochs.
func (c *Call[Out]) FirstEpoch() uint64 { return c.scope().FirstEpoch() }

// ID returns the id of the tuple's root, or 0 if it has no root. All tuples of one root have the same id. If the
// spout gives positions, a root that is emitted again keeps its id.
func (c *Call[Out]) ID() uint64 { return c.scope().ID() }

// Priority returns the tuple's priority. Emitted tuples inherit it. It is 0 in Tick and EndEpoch, and for the
// tuples that they emit.
func (c *Call[Out]) Priority() int { return int(c.scope().Header.Priority) }

// Watermark returns the event time that the bolt's input had reached at the end of the latest epoch. In
// EndEpoch, that is the epoch that is ending. In a shadowed sink, it is the epoch whose results are being
// released. The watermark never falls, and is the zero time until the input has one.
func (c *Call[Out]) Watermark() time.Time { return c.scope().Watermark }

// Horizon returns the latest event time that any spout upstream had emitted, as of the same epoch as
// [Call.Watermark]. Roots that were shed or failed count too. So no root up to that epoch has a later time,
// except for an outlier that lay far ahead and that no further tuple confirmed.
func (c *Call[Out]) Horizon() time.Time { return c.scope().Horizon }

// HoldWatermark declares, in EndEpoch, that the bolt keeps tuples with event times from t on, and will emit them
// later. The watermark that the bolt passes on stays at t until the next EndEpoch, but still goes idle when the
// bolt's input does. If it is called several times, the earliest time counts.
func (c *Call[Out]) HoldWatermark(t time.Time) { c.scope().Hold(t) }

// SpeakFor declares, in Tick, EndEpoch or OnTimer, that what the call emits from now on covers the epochs from first on,
// and gets their level.
func (c *Call[Out]) SpeakFor(first uint64) { c.scope().SpeakFor(first) }

// Cumulative declares, in Tick, EndEpoch or OnTimer, that what the call emits is running state: it covers all epochs so
// far, and gets their level.
func (c *Call[Out]) Cumulative() { c.scope().SetCumulative() }

// Omit declares, in Tick, EndEpoch or OnTimer, that a value which the call should emit now is missing, and why. That
// lowers the level of the epochs that the value would have covered. The call's other values are still sent.
func (c *Call[Out]) Omit(why error) { c.scope().Omit(why) }

// Context returns a context for the call's I/O. It ends at a live root's deadline, when the call's
// branch loses its race, when the call has hung, and when it returns. The deadline of a waiting
// source does not end it, because those roots are never dropped for time.
func (c *Call[Out]) Context() context.Context { return c.scope().Context() }

// BudgetContext returns a context that ends when the call's budget is used up, or when [Call.Context] ends. It
// needs no cancelling. Use it for I/O that the bolt can do without: when it ends, emit what there is, and report
// the level with [Call.Achieved]. For I/O without which there is no result, use Context.
func (c *Call[Out]) BudgetContext() context.Context { return c.scope().BudgetContext() }
