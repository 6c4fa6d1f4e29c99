package engine

import (
	"sync"
	"time"

	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/observe/stats"
)

// leastLevel is the lowest level from which a call's length is extrapolated.
const leastLevel = 0.1

// profiler measures, for one task, what a simulation of it needs.
type profiler struct {
	stats.Profile
	lengths, handOvers stats.Sketch
}

// called records some calls, of which scope is the last.
func (p *profiler) called(scope *call.Scope, calls int, each time.Duration) {
	if scope.Timed {
		p.Elastic = true
		if !(scope.Achieved >= leastLevel && scope.Achieved <= 1) {
			return
		}
		each = time.Duration(float64(each) / scope.Achieved)
	}
	p.lengths.Record(each, uint64(calls))
	p.Needed += each * time.Duration(calls)
}

// add adds the figures of another task.
func (p *profiler) add(other *profiler) {
	p.Profile = p.Plus(other.Profile)
	p.lengths.Add(&other.lengths)
	p.handOvers.Add(&other.handOvers)
}

// transits gathers the times that messages with tuples took to reach a worker.
type transits struct {
	mu    sync.Mutex
	times stats.Sketch
}

func (t *transits) record(d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.times.Record(d, 1)
}

func (t *transits) histogram() stats.Histogram {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.times.Histogram()
}
