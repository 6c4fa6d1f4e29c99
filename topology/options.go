package topology

import (
	"cmp"
	"time"

	"github.com/gale-stream/gale/internal/spec"
)

// SpoutOption configures a spout.
type SpoutOption interface{ applyToSpout(*spec.Component) }

// BoltOption configures a bolt or a sink.
type BoltOption interface{ applyToBolt(*spec.Component) }

// Option configures any component.
type Option interface {
	SpoutOption
	BoltOption
	TableOption
}

type option func(*spec.Component)

func (o option) applyToSpout(c *spec.Component) { o(c) }
func (o option) applyToBolt(c *spec.Component)  { o(c) }
func (o option) applyToTable(c *spec.Component) { o(c) }

// Parallelism gives a component n tasks. The default is 1.
func Parallelism(n int) Option { return option(func(c *spec.Component) { c.Parallelism = n }) }

// Deadline sets the time that each root has to finish in. The default, 0, means no deadline.
func Deadline(d time.Duration) SpoutOption {
	return option(func(c *spec.Component) { c.Source.Deadline = d })
}

// Guarantee sets the least level, from 0 to 1, that a root or a shadowed result may have. The default is 1.
//
// By setting any guarantee, even 1, you accept that results which miss it are withheld. Without this option, a
// waiting spout that can resume halts the topology instead, before the epoch commits, unless the sink has a
// Withheld method.
func Guarantee(level float64) SpoutOption {
	return option(func(c *spec.Component) { c.Source.Guarantee, c.Source.Halts = level, false })
}

// Live declares that the source does not wait. A root's clock then starts when its tuple arrives,
// an expired tuple never reaches a bolt, and under overload tuples are shed.
//
// By default a source is waiting: the clock starts at admission, overload slows the source, and a
// root that misses its deadline is still finished, and counted as late.
func Live() SpoutOption { return option(func(c *spec.Component) { c.Source.Live = true }) }

// Margin gives up a live spout's unfinished roots d before their deadline, so that a fallback that reads
// [Missed] has d in which to answer. Bolts see the earlier deadline. For a tuple with a shorter deadline of its
// own, the margin is at most half of that, or the fraction that d is of the spout's [Deadline] if that is more.
func Margin(d time.Duration) SpoutOption {
	return option(func(c *spec.Component) { c.Source.Margin = d })
}

// AtLeastOnce makes a spout emit the roots that were lost with a worker again, with the same ids, under
// [Continue]. Some of them may have been processed already. The spout must be a [spout.Resumer]. If it feeds
// keyed state or a shadowed sink, the topology rewinds instead, whatever its [Recovery].
func AtLeastOnce() SpoutOption {
	return option(func(c *spec.Component) { c.Source.AtLeastOnce = true })
}

// PassesWatermark makes a bolt pass the watermark on as it arrives, even while the bolt holds earlier tuples.
// Use it for a bolt whose Tick emits nothing with an event time, or for a window whose results are read only by
// their own time.
func PassesWatermark() BoltOption {
	return option(func(c *spec.Component) { c.Calls.HoldsNothing = true })
}

// PassesLevel declares that what a stateful bolt's Execute emits is as complete as its input tuple, whatever the
// state lacks. That is true of a cache or a filter of duplicates. By default, the output has the level of all
// roots so far of the spouts that write to the state.
func PassesLevel() BoltOption {
	return option(func(c *spec.Component) { c.Calls.PassesLevel = true })
}

// Windowed declares that a bolt's keyed state holds only open windows, and that the bolt emits them all when its
// input ends. It implies [PassesLevel]. shape describes where the windows start and end, and stored state of
// another shape is refused. The bolt's counter "stragglers" lowers the run's level, unless some bolt reads its
// side output "stragglers". If the bolt has OnTimer, and the version that stored its state had not, each key is
// given a timer that fires when the first epoch ends.
func Windowed(shape string) BoltOption {
	return option(func(c *spec.Component) { c.Calls.Window, c.Calls.PassesLevel = cmp.Or(shape, "windows"), true })
}

// ShowTuples lets gale explain and the dashboard show the values of a spout's sampled roots, to anyone
// who may read the status. If every spout has it, the status also shows hot keys, and the keys and values
// that errors quote. A value is kept until its root ends, and must not be changed till then.
func ShowTuples() SpoutOption { return option(func(c *spec.Component) { c.Source.Shown = true }) }

// Length says how long one call is expected to take. Budgets are based on it until calls have been measured.
// [Topology.CheckDeadlines] uses it too.
func Length(d time.Duration) BoltOption {
	return option(func(c *spec.Component) { c.Calls.Length = d })
}

// TickEvery sets the period at which the bolt's Tick method is called.
func TickEvery(period time.Duration) BoltOption {
	return option(func(c *spec.Component) { c.Calls.Tick = nonZero(period) })
}

// WaitsOnIO declares that the bolt's calls mostly wait. Each task then runs up to limit calls at once, on
// goroutines of their own that hold no executor. The bolt must be safe for concurrent use, and its tuples may be
// reordered. The built-in sinks and windows refuse this option.
func WaitsOnIO(limit int) BoltOption {
	return option(func(c *spec.Component) { c.Calls.Waits = nonZero(limit) })
}

// Retry calls Execute again for a tuple, up to the given number of times, if it returns an error or panics. The
// pause starts at backoff and doubles, up to 64 times backoff. Other tuples go on meanwhile. A live root is
// retried only while it has time left.
func Retry(times int, backoff time.Duration) BoltOption {
	return option(func(c *spec.Component) { c.Calls.Retries, c.Calls.Backoff = times, backoff })
}

const defaultHangAfter = 30 * time.Second

// HangAfter sets how long a call may run before it is given up. The default is 30 seconds. Only that call's root
// fails. The task goes on with a new instance of the bolt, except that a [WaitsOnIO] bolt whose Execute hung
// keeps its instance.
func HangAfter(d time.Duration) BoltOption {
	return option(func(c *spec.Component) { c.Calls.HangAfter = d })
}

// Detached takes a bolt or sink, and all that follows it, off the path of its roots. Use it for a request log. The
// tuples that it is given have no root and no deadline. So it delays no answer, its failures are not the root's, and
// its results are not withheld when answers are.
//
// It never holds up a live spout. If it falls 131,072 tuples behind one task, or its shadow store is full, further
// tuples are dropped, which lowers the level of its results and is an error of the run. A waiting spout is slowed instead.
func Detached() BoltOption { return option(func(c *spec.Component) { c.Calls.Detached = true }) }

const defaultShadowLimit = 1 << 20

// Shadowed keeps each of a sink's input tuples in the shadow store until the epochs that it covers are settled.
// A result whose level then meets the guarantee is released to the sink, and any other is withheld. A task that
// holds about a million results, or 128 MiB of them, pauses the spouts.
func Shadowed() BoltOption { return ShadowedUpTo(defaultShadowLimit) }

// ShadowedUpTo is [Shadowed] with the number of results at which a task pauses the spouts. It also does so at
// 128 MiB of results, or at 128 bytes for each of that number if that is more.
func ShadowedUpTo(results int) BoltOption {
	return option(func(c *spec.Component) { c.Calls.Shadow = nonZero(results) })
}

// nonZero turns 0 into -1, so that validation refuses an option that was given as 0, and does not take it for an
// option that was left out.
func nonZero[N int | time.Duration](n N) N {
	if n == 0 {
		return -1
	}
	return n
}
