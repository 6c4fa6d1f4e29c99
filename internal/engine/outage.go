package engine

import "time"

// The pause between tries starts at firstPause, and doubles up to longestPause.
const (
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
)

// outage is a run of failures of something that is tried until it works. It logs one line when the
// run begins, and one when it ends.
type outage struct {
	t     *task
	what  string
	pause time.Duration
	tries int
	cause string // the latest error
}

// failed returns how long to wait before the next try.
func (o *outage) failed(err error) time.Duration {
	o.cause = errorText(err)
	if o.tries++; o.tries == 1 && o.t.w.ctx.Err() == nil {
		o.t.w.log.Warn(o.what+" failed, and is tried until it works", "component", o.t.c.Name, "task", o.t.index, "error", o.cause)
	}
	o.pause = min(max(2*o.pause, firstPause), longestPause)
	return o.pause
}

func (o *outage) ended() {
	if o.tries > 0 {
		o.t.w.log.Warn(o.what+" works again", "component", o.t.c.Name, "task", o.t.index, "tries", o.tries+1)
	}
	o.pause, o.tries = 0, 0
}
