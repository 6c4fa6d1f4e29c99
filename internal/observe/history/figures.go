// Package history is what a cluster remembers of its topologies: the [Recent] figures, a [Point] for every ten
// seconds of the last hour, a [Timeline] of events, and [Totals] that never fall.
//
// The package is pure: it starts no goroutine, reads no clock and does no I/O.
package history

import (
	"time"

	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// Recent is what one run of a topology has done in about the last minute. A rewind takes nothing back from it.
type Recent struct {
	// Span is the time that the figures cover. It is shorter than [Window] just after a start or a change of leader.
	Span time.Duration `json:"span_ns"`
	Figures
	// Latency is that of the roots that ended.
	Latency Quantiles `json:"latency"`
	// Restarts counts the deaths that it recovered from in the last [Window], under any leader.
	Restarts int `json:"restarts,omitempty"`
	// Events holds its latest events of that time, oldest first. They are left out of a list of all topologies.
	Events []Event `json:"events,omitempty"`
}

// Figures is what has been counted in some span of time.
type Figures struct {
	Roots
	// Released and Withheld sum the results of all shadowed sinks.
	Released uint64 `json:"released,omitempty"`
	Withheld uint64 `json:"withheld,omitempty"`
	// Components holds the components for which anything was counted, by their index in the spec.
	Components map[int]Component `json:"components,omitempty"`
}

// Roots counts roots. Some of those that ended in a span were emitted before it, so the ledger need not balance.
// Tally.Uncounted is set only if the uncounted loss fell in the span.
type Roots struct {
	Ledger outcome.Ledger  `json:"ledger,omitzero"`
	Tally  perfguard.Tally `json:"tally,omitzero"`
}

// Component is what has been counted for one component. The fields are as in [stats.Component].
type Component struct {
	// Roots counts a spout's own roots.
	Roots    Roots          `json:"roots,omitzero"`
	Misses   outcome.Ledger `json:"misses,omitzero"`
	Spoiled  uint64         `json:"spoiled,omitempty"`
	Released uint64         `json:"released,omitempty"`
	Withheld uint64         `json:"withheld,omitempty"`
}

// Quantiles describes a set of durations. All are 0 if the set is empty.
type Quantiles struct {
	P50 time.Duration `json:"p50_ns,omitempty"`
	P90 time.Duration `json:"p90_ns,omitempty"`
	P99 time.Duration `json:"p99_ns,omitempty"`
	Max time.Duration `json:"max_ns,omitempty"`
}

func quantilesOf(h stats.Histogram) Quantiles {
	return Quantiles{P50: h.Quantile(.5), P90: h.Quantile(.9), P99: h.Quantile(.99), Max: h.Quantile(1)}
}

// figuresOf returns all that a snapshot has counted.
func figuresOf(s *stats.Snapshot) Figures {
	f := Figures{Roots: Roots{s.Ledger, s.Tally}}
	for i := range s.Components {
		c := &s.Components[i]
		f.Released, f.Withheld = f.Released+c.Released, f.Withheld+c.Withheld
		f.set(i, Component{Roots{c.Roots.Ledger, c.Roots.Tally}, c.Misses, c.Spoiled, c.Released, c.Withheld})
	}
	return f
}

func (f *Figures) set(index int, c Component) {
	if c == (Component{}) {
		return
	}
	if f.Components == nil {
		f.Components = map[int]Component{}
	}
	f.Components[index] = c
}

func (f *Figures) add(other *Figures) {
	f.Roots, f.Released, f.Withheld = f.plus(other.Roots), f.Released+other.Released, f.Withheld+other.Withheld
	for i, c := range other.Components {
		own := f.Components[i]
		f.set(i, Component{own.Roots.plus(c.Roots), own.Misses.Plus(c.Misses), own.Spoiled + c.Spoiled, own.Released + c.Released, own.Withheld + c.Withheld})
	}
}

// since returns by how much each figure has risen.
func (f *Figures) since(old *Figures) Figures {
	d := Figures{Roots: f.Roots.since(old.Roots), Released: rise(old.Released, f.Released), Withheld: rise(old.Withheld, f.Withheld)}
	for i, c := range f.Components {
		was := old.Components[i]
		d.set(i, Component{
			c.Roots.since(was.Roots), ledgerRise(was.Misses, c.Misses),
			rise(was.Spoiled, c.Spoiled), rise(was.Released, c.Released), rise(was.Withheld, c.Withheld),
		})
	}
	return d
}

func (r Roots) plus(other Roots) Roots {
	return Roots{r.Ledger.Plus(other.Ledger), r.Tally.Plus(other.Tally)}
}

func (r Roots) since(old Roots) Roots {
	d := Roots{Ledger: ledgerRise(old.Ledger, r.Ledger), Tally: perfguard.Tally{
		Shortfall: rise(old.Tally.Shortfall, r.Tally.Shortfall), Stragglers: rise(old.Tally.Stragglers, r.Tally.Stragglers),
		Uncounted: r.Tally.Uncounted && !old.Tally.Uncounted,
	}}
	// In a rewind, the fall of one spout's figures may hide the rise of another's. The level must not gain by that.
	missed := d.Ledger.Settled() - d.Ledger.Complete - d.Ledger.Partial - d.Ledger.Late
	d.Tally.Roots = max(rise(old.Tally.Roots, r.Tally.Roots), missed)
	d.Tally.Shortfall = max(d.Tally.Shortfall, float64(missed))
	return d
}

// rise returns by how much a figure has risen, or 0 if it has fallen.
func rise[N ~uint64 | ~int64 | ~float64](from, to N) N { return max(from, to) - from }

func ledgerRise(from, to outcome.Ledger) outcome.Ledger {
	d := outcome.Ledger{Emitted: rise(from.Emitted, to.Emitted)}
	for o := outcome.Complete; o <= outcome.Lost; o++ {
		d.Add(o, rise(from.Count(o), to.Count(o)))
	}
	return d
}

// histogramRise returns the durations that have been added.
func histogramRise(from, to stats.Histogram) (d stats.Histogram) {
	for _, b := range to {
		for len(from) > 0 && from[0].UpTo < b.UpTo {
			from = from[1:]
		}
		if len(from) > 0 && from[0].UpTo == b.UpTo {
			b.Count = rise(from[0].Count, b.Count)
		}
		if b.Count > 0 {
			d = append(d, b)
		}
	}
	return d
}
