// Package health says what is wrong with a topology. [TroublesOf] lists all that a status shows, and
// [Watch.Judge] turns the troubles of the present into one verdict that holds still.
//
// The package is pure: it starts no goroutine, reads no clock and does no I/O.
package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
)

const (
	// Settle is for how long a bad verdict outlasts its trouble, so that a trouble that comes and goes is one verdict.
	Settle = 15 * time.Second
	// slowStart is for how long a topology may be between two sets of workers before its verdict says so.
	slowStart = 10 * time.Second
	// maxReason is in bytes.
	maxReason = 500
)

// Watch is a topology's verdict, with what it takes to reach the next one. Its durations are readings of a clock
// that runs only while the judge does, so a judge that was frozen clears nothing that it has not watched.
type Watch struct {
	control.Health
	// confirmed is when the verdict's trouble last showed, troubled when any did, and flowed when the topology last
	// had running workers.
	confirmed, troubled, flowed time.Duration
}

// Resume goes on from the verdict of an earlier judge, which may be zero. The new judge needs the time
// stallTakes to see a stall for itself.
func Resume(earlier control.Health, clock, stallTakes time.Duration) Watch {
	w := Watch{Health: earlier, confirmed: clock, flowed: clock}
	if earlier.Verdict == control.VerdictStalled {
		w.confirmed += stallTakes
	}
	return w
}

// Judge returns the watch after a look at a status. A graver verdict takes effect at once, and a milder one when
// the trouble has stayed away for [Settle]. A verdict that begins has now as its Since.
func (w Watch) Judge(s *control.Status, clock time.Duration, now time.Time) Watch {
	if !between(s) {
		w.flowed = clock
	}
	found := find(s)
	if found.Verdict.Bad() {
		w.troubled = clock
	}
	switch {
	case found.Verdict == w.Verdict:
		found.Since = w.Since
	case w.outlasts(s, found, clock):
		w.Clearing = w.Verdict.Bad()
		return w
	case s.Started.IsZero() && found.Verdict == control.VerdictStarting:
	case found.Verdict == control.VerdictHealthy && (w.Verdict == "" || w.Verdict == control.VerdictStarting && w.Since.IsZero()):
		found.Since = s.Started
	default:
		found.Since = now
	}
	w.Health, w.confirmed = found, clock
	return w
}

// outlasts reports whether w's verdict stays, although another has been found.
func (w Watch) outlasts(s *control.Status, found control.Health, clock time.Duration) bool {
	switch {
	case s.State.Ended(), s.Started.IsZero(), w.Verdict == "":
		return false
	case found.Verdict == control.VerdictStarting && clock-w.flowed < slowStart: // as in any rebalance or move
		return true
	case !w.Verdict.Bad(), s.State == control.Paused && !showsInAPause(Kind(w.Trouble)):
		return false
	case found.Verdict.Bad():
		return Kind(found.Trouble).rank() >= Kind(w.Trouble).rank() && clock-w.confirmed < Settle
	}
	return clock-max(w.confirmed, w.troubled) < Settle
}

// between reports whether a topology is waiting for its first workers, or for its next ones.
func between(s *control.Status) bool {
	return s.State == control.Submitted || s.State == control.Starting
}

// showsInAPause reports whether a trouble matters more than a pause. The others are about results, which a pause stops.
func showsInAPause(k Kind) bool { return k.rank() <= Stalled.rank() }

// find returns the verdict of one status, without a time.
func find(s *control.Status) control.Health {
	troubles := TroublesOf(s)
	if i := slices.IndexFunc(troubles, func(t Trouble) bool { return t.Verdict != "" }); i >= 0 {
		if t := troubles[i]; s.State != control.Paused || showsInAPause(t.Kind) {
			return control.Health{Verdict: t.Verdict, Trouble: string(t.Kind), Reason: control.Clip(firstLine(t.Text), maxReason)}
		}
	}
	switch {
	case s.State.Ended():
		return control.Health{Verdict: control.VerdictFinished, Reason: ending(s)}
	case s.State == control.Paused:
		return control.Health{Verdict: control.VerdictPaused, Reason: "its spouts admit no roots until it is resumed"}
	case s.State == control.Submitted:
		return control.Health{Verdict: control.VerdictStarting, Reason: "it waits for its workers"}
	case s.State == control.Starting:
		return control.Health{Verdict: control.VerdictStarting, Reason: "its workers are opening their tasks"}
	}
	return control.Health{Verdict: control.VerdictHealthy, Reason: cmp.Or(record(s), "it is idle: no root has ended in the last minute")}
}

func ending(s *control.Status) string {
	switch {
	case s.ReplacedBy != "":
		return "a newer version has replaced it"
	case s.Cut:
		return "it was stopped before it had drained"
	case s.Drained:
		return "it was stopped, and has drained"
	}
	return "its input has ended"
}

// record describes the last minute's roots, or returns "" if none has ended.
func record(s *control.Status) string {
	tally := s.Recent.Tally
	if tally.Roots == 0 {
		return ""
	}
	return fmt.Sprintf("level %s over %s in the last minute", table.Percent(tally.Bound()), table.Counted(tally.Roots, "root"))
}
