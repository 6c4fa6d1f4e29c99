package timing

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/internal/base/wake"
)

// Activity tells a worker's periodic chores whether any tuple has moved since they last ran, so that
// an idle worker can do them seldom.
type Activity struct {
	sinceRenewal, sinceReport atomic.Bool
	// resumed is raised as sinceRenewal is set.
	resumed wake.Signal
}

// NewActivity returns the record of a worker that has done nothing.
func NewActivity() *Activity { return &Activity{resumed: wake.NewSignal()} }

// Note records that a tuple has moved. It writes to shared memory only once for each run of a chore.
func (a *Activity) Note() {
	if !a.sinceReport.Load() {
		a.sinceReport.Store(true)
	}
	if !a.sinceRenewal.Load() {
		a.sinceRenewal.Store(true)
		a.resumed.Raise()
	}
}

// Report reports whether a tuple has moved since it was last called.
func (a *Activity) Report() bool { return a.sinceReport.Swap(false) }

// await returns once a tuple has moved since it last did, or after the given time.
func (a *Activity) await(ctx context.Context, most time.Duration) {
	select {
	case <-a.resumed:
		a.sinceRenewal.Store(false)
	case <-time.After(most):
	case <-ctx.Done():
	}
}
