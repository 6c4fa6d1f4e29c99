package tuning

import (
	"runtime"
	"sync/atomic"
)

// Under overload, whatever the spare threads cost is paid in roots that are shed. So a topology with a live spout
// gives them up then too, if it can. Its executors then make way between their turns, so that a timer or a message
// within the process waits for one turn, and not until an executor is preempted.
var (
	// overloaded is set by any spout that is, and cleared at each look.
	overloaded atomic.Bool
	// crowded is set while the spare threads are given up for overload.
	crowded atomic.Bool
)

// NoteOverload records that a live spout has for some time been offered more than its topology can take.
func NoteOverload() {
	if !overloaded.Load() { // which spares the cache line
		overloaded.Store(true)
	}
}

// MakeWay lets other goroutines run, if they have no thread of their own. An executor calls it between turns.
func MakeWay() {
	if crowded.Load() {
		runtime.Gosched()
	}
}
