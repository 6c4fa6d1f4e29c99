package stats

import (
	"slices"

	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// Roots is what has been counted of one spout's roots.
type Roots struct {
	Ledger  outcome.Ledger  `json:"ledger"`
	Tally   perfguard.Tally `json:"tally"`
	Latency Histogram       `json:"latency"`
	// Misses counts missed roots by the index of the component that was charged.
	Misses map[uint16]outcome.Ledger `json:"misses,omitempty"`
	// Ended counts how many of the spout's Tasks have stopped reading and given all their roots an outcome.
	Ended int `json:"ended,omitempty"`
	Tasks int `json:"tasks,omitempty"`
}

// Add adds the figures of other tasks of the same spout.
func (r *Roots) Add(other *Roots) {
	r.Ledger, r.Tally, r.Latency = r.Ledger.Plus(other.Ledger), r.Tally.Plus(other.Tally), r.Latency.Plus(other.Latency)
	r.Ended, r.Tasks = r.Ended+other.Ended, r.Tasks+other.Tasks
	for component, misses := range other.Misses {
		if r.Misses == nil {
			r.Misses = map[uint16]outcome.Ledger{}
		}
		r.Misses[component] = r.Misses[component].Plus(misses)
	}
}

// Bury turns a dead worker's last snapshot into its final figures. components lists the components of which it ran
// a task. Its roots in flight become lost roots of their spouts. Unless a spout had ended, it may have emitted an
// unknown number more.
func (s *Snapshot) Bury(of *spec.Spec, components []int) {
	s.Warnings = nil
	spouts := slices.DeleteFunc(slices.Clone(components), func(c int) bool {
		return of.Components[c].Kind != spec.Spout || c < len(s.Components) && s.Components[c].Roots.ended()
	})
	if len(spouts) == 0 {
		return
	}
	s.Fit(of)
	unclaimed := bury(&s.Ledger, &s.Tally)
	if !s.Blame.At.IsZero() {
		s.Blame.Add(trace.Cause{Kind: trace.Dead}, s.Blame.At.Unix(), unclaimed)
	}
	for _, c := range spouts {
		roots := &s.Components[c].Roots
		if lost := bury(&roots.Ledger, &roots.Tally); lost > 0 {
			roots.Add(&Roots{Misses: map[uint16]outcome.Ledger{uint16(c): {Lost: lost}}})
			s.Components[c].Misses.Lost += lost
			unclaimed -= min(lost, unclaimed)
		}
		if i := of.ApplicationIndex(of.Components[c].Application); i >= 0 {
			bury(&s.Applications[i].Ledger, &s.Applications[i].Tally)
		}
	}
	s.Components[spouts[0]].Misses.Lost += unclaimed // a count that nimbus recorded may not be by spout
}

func (r *Roots) ended() bool { return r.Tasks > 0 && r.Ended == r.Tasks }

func bury(l *outcome.Ledger, t *perfguard.Tally) (lost uint64) {
	lost = l.InFlight()
	l.Lost += lost
	*t = t.Plus(perfguard.Tally{Roots: lost, Shortfall: float64(lost), Uncounted: true})
	return lost
}

// Rewind resets a generation's final figures to the books of its checkpoint, for the spouts that will read again
// from there. The other spouts keep their figures.
func (s *Snapshot) Rewind(of *spec.Spec, committed *checkpoint.Books) {
	s.Fit(of)
	var books checkpoint.Books
	books.Add(committed)
	for i := range of.Components {
		c, roots := &of.Components[i], &s.Components[i].Roots
		switch own := committed.Spouts[i]; {
		case c.Kind != spec.Spout:
		case c.Source.Resumes:
			roots.Misses = own.Misses
			rewind(&roots.Ledger, &roots.Tally, own)
		default:
			if own.Ledger.Emitted < roots.Ledger.Emitted { // some have lost their effect, even if the spout had ended
				roots.Tally.Uncounted = true
			}
			kept := checkpoint.Books{Ledger: roots.Ledger, Tally: roots.Tally, Misses: roots.Misses}
			books.Add(kept.In(of.ApplicationIndex(c.Application)))
		}
	}
	rewind(&s.Ledger, &s.Tally, books)
	s.Foreseen = min(s.Foreseen, s.Ledger.Expired)
	for i := range s.Applications {
		rewind(&s.Applications[i].Ledger, &s.Applications[i].Tally, books.Applications[i])
	}
	for i := range s.Components {
		s.Components[i].Misses = books.Misses[uint16(i)]
	}
}

// rewind keeps the stragglers, which no checkpoint counts.
func rewind(l *outcome.Ledger, t *perfguard.Tally, to checkpoint.Books) {
	to.Tally.Stragglers = t.Stragglers
	*l, *t = to.Ledger, to.Tally
}
