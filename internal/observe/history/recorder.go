package history

import (
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/observe/stats"
)

// slice is the time by which the window of [Recent] moves on.
const slice = 5 * time.Second

// maxRecentEvents is the most events in a [Recent].
const maxRecentEvents = 20

// Recorder turns one leader's readings of a run's figures into its recent figures and its points. It counts only what
// has risen between two readings, so work that a rewind has undone stays counted.
type Recorder struct {
	// last is the latest reading, or nil if the recorder has taken over and has had none.
	last *span
	// minute holds the slices of the window, oldest first, and recent is their sum.
	minute []span
	recent Recent
	// open is what the next point will hold. That point begins at from. mark is as in [Log].
	open span
	from time.Time
	mark Mark
}

// span is what was counted in some time.
type span struct {
	Figures
	latency stats.Histogram
	length  time.Duration
}

func (s *span) add(other *span) {
	s.Figures.add(&other.Figures)
	s.latency, s.length = s.latency.Plus(other.latency), s.length+other.length
}

// NewRecorder returns the recorder of a run that has just started.
func NewRecorder(started time.Time) *Recorder { return &Recorder{last: new(span), from: started} }

// TakeOver returns a recorder that goes on from the log of an earlier leader. Its first point holds all that was counted
// since the log's last, but only the latencies that it has seen itself.
func TakeOver(log *Log, started time.Time) *Recorder {
	r := &Recorder{from: started, mark: log.Mark}
	if n := len(log.Points); n > 0 {
		r.from = log.Points[n-1].At
	}
	return r
}

// Read takes the sum of all the run's workers, some time after the reading before.
func (r *Recorder) Read(s *stats.Snapshot, after time.Duration) {
	old, mark := r.last, r.mark
	r.last = &span{Figures: figuresOf(s), latency: s.Latency}
	r.mark = Mark{r.last.Roots, r.last.Released, r.last.Withheld}
	if old == nil {
		r.open.Figures = r.last.since(&Figures{Roots: mark.Roots, Released: mark.Released, Withheld: mark.Withheld})
		return
	}
	d := span{r.last.since(&old.Figures), histogramRise(old.latency, s.Latency), after}
	r.open.add(&d)
	if n := len(r.minute); n == 0 || r.minute[n-1].length >= slice {
		r.minute = append(r.minute, span{})
	}
	r.minute[len(r.minute)-1].add(&d)
	var sum span
	first := len(r.minute) - 1
	for sum.add(&r.minute[first]); first > 0 && sum.length+r.minute[first-1].length <= Window; first-- {
		sum.add(&r.minute[first-1])
	}
	r.minute = r.minute[first:]
	r.recent = Recent{Span: sum.length, Figures: sum.Figures, Latency: quantilesOf(sum.latency)}
}

// Recent returns the figures of the last minute, given the run's events in that time. r may be nil.
func (r *Recorder) Recent(events []Event) (recent Recent) {
	if r != nil {
		recent = r.recent
		recent.Components = maps.Clone(recent.Components)
	}
	recent.Events = events[max(0, len(events)-maxRecentEvents):]
	for i := range events {
		if events[i].Kind == WorkerDied {
			recent.Restarts++
		}
		for _, spout := range events[i].Uncounted { // the figures show only a run's first such loss
			c := recent.Components[spout]
			c.Roots.Tally.Uncounted, recent.Tally.Uncounted = true, true
			recent.set(spout, c)
		}
	}
	return recent
}

// From returns when the open point began.
func (r *Recorder) From() time.Time { return r.from }

// Due reports whether the open point should be cut. The points of all runs are due together.
func (r *Recorder) Due(now time.Time) bool {
	return now.Before(r.from) || now.Truncate(Step).After(r.from) && now.Sub(r.from) >= Step/2
}

// Open returns the open point as it would be if it were cut, given the run's events since it began.
func (r *Recorder) Open(now time.Time, events []Event) Point {
	o := &r.open
	p := Point{
		At: now, Span: now.Sub(r.from), Ledger: o.Ledger, Level: o.Tally.Level(), Latency: quantilesOf(o.latency),
		Uncounted: o.Tally.Uncounted || slices.ContainsFunc(events, func(e Event) bool { return len(e.Uncounted) > 0 }),
		Released:  o.Released, Withheld: o.Withheld,
	}
	if p.Span <= 0 { // the clock was set back
		p.Span = max(o.length, time.Millisecond)
	}
	return p
}

// Cut returns the open point, and begins the next.
func (r *Recorder) Cut(now time.Time, events []Event) Entry {
	e := Entry{r.Open(now, events), r.mark}
	r.open, r.from = span{}, now
	return e
}
