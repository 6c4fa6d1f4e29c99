package task

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// leastLevel is the lowest level from which a call's length is extrapolated.
const leastLevel = 0.1

// Profiler measures, for one task, what a simulation of it needs.
type Profiler struct {
	stats.Profile
	lengths stats.Sketch
	// recent counts its calls with a weight that falls with their age. It covers so many calls, and is as of recentAt.
	recent   float64
	covered  uint64
	recentAt time.Duration
}

// skewHalfLife is the age at which a call counts half towards its component's [stats.Skew].
const skewHalfLife = 10 * time.Second

// skew returns the task's part in its component's skew, given its calls so far.
func (p *Profiler) skew(calls uint64, now time.Duration) stats.Skew {
	p.recent = p.recent*math.Exp2(-float64(now-p.recentAt)/float64(skewHalfLife)) + float64(calls-p.covered)
	p.covered, p.recentAt = calls, now
	return stats.Skew{Busiest: p.recent, All: p.recent}
}

// Called records some calls that took so long each, of which scope is the last.
func (p *Profiler) Called(scope *call.Scope, calls int, each time.Duration) {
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

// Report adds the figures of one component's tasks to a snapshot, and the times of their hand-overs to a
// sketch. It takes each task's lock.
func Report(c *graph.Component, tasks []*Task, s *stats.Snapshot, handOvers *stats.Sketch) {
	own := &s.Components[c.ID]
	var sum Profiler
	keyed := c.Parallelism > 1 && slices.ContainsFunc(c.Inputs, func(in spec.Input) bool { return in.Grouping == spec.ByKey })
	for _, t := range tasks {
		t.Lock()
		t.Stats.Counters, t.Stats.Gauges = t.metrics.Read()
		t.Stats.Outage = t.metrics.Outage()
		own.Add(&t.Stats)
		if keyed {
			own.Skew = own.Skew.Plus(t.Profiler.skew(t.Stats.Calls, t.Env.Clock.Local()))
		}
		t.Profiler.Turns = t.Held()
		sum.Profile = sum.Plus(t.Profiler.Profile)
		sum.lengths.Add(&t.Profiler.lengths)
		handOvers.Add(&t.Port.HandOvers)
		t.Port.Report(s)
		t.Role.Report(s)
		t.Unlock()
	}
	sum.Lengths = sum.lengths.Histogram()
	own.Profile = own.Profile.Plus(sum.Profile)
	countStragglers(c, s)
}

// countStragglers lowers the levels of the run and of the component's spouts by the stragglers that nothing reads.
func countStragglers(c *graph.Component, s *stats.Snapshot) {
	const name = "stragglers"
	if c.Calls.Window == "" || slices.ContainsFunc(c.Outputs, func(e *graph.Edge) bool { return e.Output == name }) {
		return
	}
	n := s.Components[c.ID].Counters[name]
	s.Components[c.ID].Stragglers = n
	s.Tally.Stragglers += n
	for _, source := range c.Spouts {
		s.Components[source.ID].Roots.Tally.Stragglers += n
	}
	if c.App >= 0 {
		s.Applications[c.App].Tally.Stragglers += n
	}
}

// FurthestBehind returns the progress of the slowest of some tasks, unless all have finished. It takes each task's lock.
func FurthestBehind(tasks []*Task) (slowest stats.TaskProgress, found bool) {
	for _, t := range tasks {
		if p, unfinished := t.progress(); unfinished && (!found || p.Behind(&slowest)) {
			slowest, found = p, true
		}
	}
	return slowest, found
}

func (t *Task) progress() (p stats.TaskProgress, unfinished bool) {
	t.Lock()
	defer t.Unlock()
	if t.Finished() {
		return p, false
	}
	p, unfinished = t.Role.Progress()
	if t.InLongDeferred() {
		p.Wait = max(p.Wait, stats.WaitCall)
	}
	p.Component, p.Task = int(t.Component.ID), t.Index
	return p, unfinished
}

// Spend adds a call that has run until now to its tuple's trail. Without the call's scope, a trace gets the usual
// budget, or the time that was left if that is less.
func (t *Task) Spend(h *wire.Header, elapsed time.Duration, scope *call.Scope) {
	h.Spend(t.Component.ID, elapsed)
	if h.Path == nil {
		return
	}
	path := *h.Path
	path.Wait += max(t.Now.Sub(path.End)-elapsed, 0) // as before a retry
	path.Run, path.End = path.Run+elapsed, t.Now
	switch {
	case h.Deadline == deadline.Never:
	case scope == nil:
		left := max(h.Deadline.Sub(t.Now)+elapsed, 0)
		path.Budget = min(cmp.Or(t.Lease().Usual, left), left)
	default:
		path.Budget, _ = scope.Budget()
	}
	if scope != nil && scope.Span != nil && !scope.Failed { // a retry is no child of the call that failed
		path.Span = ContextOf(scope.Span)
	}
	h.Path = &path
}
