package engine

import "sync/atomic"

// activity tells the periodic chores of a worker whether any tuple has moved since they last ran, so
// that an idle one can do them seldom.
type activity struct {
	unleased, unreported atomic.Bool
	// resumed is nudged as unleased is set.
	resumed chan struct{}
}

// note writes to shared memory only once for each run of a chore.
func (a *activity) note() {
	if !a.unreported.Load() {
		a.unreported.Store(true)
	}
	if !a.unleased.Load() {
		a.unleased.Store(true)
		nudge(a.resumed)
	}
}

// Worked reports whether a tuple has been emitted, processed or settled since it was last called.
func (w *Worker) Worked() bool { return w.activity.unreported.Swap(false) }
