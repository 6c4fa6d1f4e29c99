package nimbus

import (
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/outcome"
)

// Health is nimbus's verdict on a topology's last minute.
type Health struct {
	Verdict Verdict
	// Reason is one line, for people.
	Reason string
	// Since is when the verdict was reached. It is zero before the topology's first start.
	Since time.Time
	// Clearing is set while a bad verdict is kept although its cause no longer shows.
	Clearing bool
}

// Verdict says in a word how a topology is doing. Later releases may add verdicts.
type Verdict string

// The verdicts. All but the first four are [Verdict.Bad].
const (
	VerdictHealthy        Verdict = "healthy"
	VerdictStarting       Verdict = "starting"
	VerdictPaused         Verdict = "paused"
	VerdictFinished       Verdict = "finished"
	VerdictBelowGuarantee Verdict = "below_guarantee"  // a spout's roots have missed its guarantee
	VerdictWithholding    Verdict = "withholding"      // a shadowed sink has withheld results
	VerdictFailing        Verdict = "failing"          // work without a root has failed, or an application of a pool
	VerdictStalled        Verdict = "stalled"          // its epochs or commits do not advance
	VerdictSourceDown     Verdict = "source_down"      // a spout's source is unavailable
	VerdictSinkDown       Verdict = "sink_down"        // a sink's target is unavailable
	VerdictShortOfWorkers Verdict = "short_of_workers" // it lacks a worker, or slots that it asked for
	VerdictCrashLoop      Verdict = "crash_loop"       // its workers die again and again
	VerdictFailed         Verdict = "failed"           // it has failed or halted
)

// Bad reports whether the verdict says that something is wrong.
func (v Verdict) Bad() bool { return control.Verdict(v).Bad() }

// Recent describes the roots that have ended in the last minute.
type Recent struct {
	// Span is the time that it covers, which is shorter just after a start or a change of leader.
	Span  time.Duration
	Level float64
	// Outcomes need not balance, since a root may have been emitted before that time.
	Outcomes outcome.Ledger
	// Uncounted is set if an unknown number were lost in that time. Level is then 0.
	Uncounted bool
}

func newHealth(raw control.Health) Health {
	return Health{Verdict: Verdict(raw.Verdict), Reason: raw.Reason, Since: raw.Since, Clearing: raw.Clearing}
}
