package task

import (
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
)

// The pause between tries starts at firstPause, and doubles up to longestPause.
const (
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
)

// Outage is a series of failures of something that is tried until it works. It logs one line when it
// begins, and one when it ends.
type Outage struct {
	task  *Task
	what  string
	pause time.Duration
	tries int
	cause string
}

// NewOutage returns an outage that has not begun. what says what is tried, as in "acknowledging".
func (t *Task) NewOutage(what string) Outage { return Outage{task: t, what: what} }

// Failed records a failure, and returns how long to wait before the next try.
func (o *Outage) Failed(err error) time.Duration {
	o.tries, o.cause = o.tries+1, guard.Text(err)
	if o.tries == 1 && !o.task.Env.Life.Stopped() {
		o.task.Log().Warn(o.what+" failed, and is tried until it works", "task", o.task.Index, "error", o.cause)
	}
	o.pause = min(max(2*o.pause, firstPause), longestPause)
	return o.pause
}

// End records a try that was no failure of this kind.
func (o *Outage) End() {
	if o.tries > 0 {
		o.task.Log().Warn(o.what+" works again", "task", o.task.Index, "tries", o.tries+1)
	}
	o.pause, o.tries = 0, 0
}

// Cause returns the text of the latest error, and whether the outage goes on.
func (o *Outage) Cause() (text string, ongoing bool) { return o.cause, o.tries > 0 }
