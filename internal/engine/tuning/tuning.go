// Package tuning fits the Go runtime to a process whose job is to run a topology.
//
// With an executor on every P, a message or a timer waits about 10 ms for one to be preempted. So the
// process gets spare threads. But while the cores are saturated, those only make the kernel switch
// between them, which costs a sixth of the throughput. A topology that can bear the wait then does without.
package tuning

import (
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
)

const (
	// spareThreads are for a reader of NATS and a timer.
	spareThreads = 2
	// patientDeadline is the shortest against which a few waits for preemption do not count.
	patientDeadline = 500 * time.Millisecond

	// The cores count as saturated from one fraction of their time on, until it falls below the other.
	saturatedFrom, saturatedUntil = 0.75, 0.65
	lookEvery                     = 100 * time.Millisecond
)

// ballast is never touched, so it takes no memory. It makes the heap look larger, and so the
// collector run less often while the heap is small: NATS allocates for every byte that it carries.
var ballast []byte //nolint:unused // It only has to be reachable.

var once sync.Once

// Apply tunes the runtime for the rest of the process's life. Only its first call counts.
func Apply(s *spec.Spec, executors int) {
	once.Do(func() {
		if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
			ballast = make([]byte, 32<<20)
		}
		cores := runtime.GOMAXPROCS(0)
		g := governor{cores: cores, lean: max(cores, executors), ample: max(cores, executors+spareThreads)}
		runtime.GOMAXPROCS(g.ample)
		if g.lean < g.ample && patient(s) {
			go g.run()
		}
	})
}

// patient reports whether nothing in a topology depends on a prompt message or timer.
func patient(s *spec.Spec) bool {
	return !s.Ranked() && s.Timing != deadline.PerTuple && !slices.ContainsFunc(s.Components, func(c spec.Component) bool {
		return c.Source.Live || c.Source.Deadline > 0 && c.Source.Deadline < patientDeadline
	})
}

// governor chooses between two numbers of threads.
type governor struct {
	cores, lean, ample int
	saturated          bool
}

// threads returns the number to go on with, after a span in which so much processor time was used.
func (g *governor) threads(used, span time.Duration) int {
	fraction := used.Seconds() / span.Seconds() / float64(g.cores)
	g.saturated = fraction >= saturatedFrom || g.saturated && fraction >= saturatedUntil
	if g.saturated {
		return g.lean
	}
	return g.ample
}

// run governs until the program sets the number itself.
func (g *governor) run() {
	for at, used, set := time.Now(), processorTime(), g.ample; ; {
		time.Sleep(lookEvery)
		if runtime.GOMAXPROCS(0) != set {
			return
		}
		now, total := time.Now(), processorTime()
		set = g.threads(total-used, now.Sub(at))
		runtime.GOMAXPROCS(set) // which does nothing unless it differs
		at, used = now, total
	}
}
