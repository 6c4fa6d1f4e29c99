package control

import (
	"strings"
	"time"
)

// Health is the leader's verdict on a topology. Package health decides it.
type Health struct {
	Verdict Verdict `json:"verdict"`
	// Trouble is the kind of trouble that has led to a bad verdict.
	Trouble string `json:"trouble,omitempty"`
	// Reason is one line, for people.
	Reason string `json:"reason"`
	// Since is when the verdict was reached. It is zero before a topology's first start.
	Since time.Time `json:"since,omitzero"`
	// Clearing is set while a bad verdict is kept although its trouble no longer shows.
	Clearing bool `json:"clearing,omitempty"`
}

// Verdict says in a word how a topology is doing. The values are in JSON, metrics and raft's log, so none changes.
type Verdict string

// The verdicts.
const (
	VerdictHealthy        Verdict = "healthy"
	VerdictStarting       Verdict = "starting"
	VerdictPaused         Verdict = "paused"
	VerdictFinished       Verdict = "finished"
	VerdictBelowGuarantee Verdict = "below_guarantee"
	VerdictWithholding    Verdict = "withholding"
	VerdictFailing        Verdict = "failing"
	VerdictStalled        Verdict = "stalled"
	VerdictSourceDown     Verdict = "source_down"
	VerdictSinkDown       Verdict = "sink_down"
	VerdictShortOfWorkers Verdict = "short_of_workers"
	VerdictCrashLoop      Verdict = "crash_loop"
	VerdictFailed         Verdict = "failed"
)

// Verdicts lists every verdict.
var Verdicts = [...]Verdict{
	VerdictHealthy, VerdictStarting, VerdictPaused, VerdictFinished, VerdictBelowGuarantee, VerdictWithholding, VerdictFailing,
	VerdictStalled, VerdictSourceDown, VerdictSinkDown, VerdictShortOfWorkers, VerdictCrashLoop, VerdictFailed,
}

// Bad reports whether the verdict says that something is wrong.
func (v Verdict) Bad() bool {
	return v != "" && v != VerdictHealthy && v != VerdictStarting && v != VerdictPaused && v != VerdictFinished
}

// Label returns the verdict as people read it.
func (v Verdict) Label() string {
	if v == VerdictBelowGuarantee {
		return "below its guarantee"
	}
	return strings.ReplaceAll(string(v), "_", " ")
}
