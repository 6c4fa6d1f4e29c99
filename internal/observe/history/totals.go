package history

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// Meter keeps a run's totals from falling. A run's own figures fall in a rewind, and when a worker dies before a new
// leader has heard from it.
type Meter struct {
	// Totals is the sum of all rises between readings, and Last is the latest reading.
	Totals Totals `json:"totals,omitzero"`
	Last   Totals `json:"last,omitzero"`
}

// Differs reports whether a reading is other than the last.
func (m *Meter) Differs(reading *Totals) bool { return !reflect.DeepEqual(&m.Last, reading) }

// Read adds what has risen since the last reading. It changes no memory that an earlier copy of m refers to.
func (m *Meter) Read(now Totals) {
	sum, last := &m.Totals, &m.Last
	sum.Roots = sum.Roots.risen(last.Roots, now.Roots)
	sum.ReleaseWait = sum.ReleaseWait.risen(last.ReleaseWait, now.ReleaseWait)
	sum.Components = eachRisen(sum.Components, last.Components, now.Components, ComponentTotals.risen)
	sum.Applications = eachRisen(sum.Applications, last.Applications, now.Applications, RootTotals.risen)
	m.Last = now
}

func eachRisen[T any](sums, from, to []T, risen func(sum, from, to T) T) []T {
	sums = slices.Concat(sums, make([]T, max(0, len(to)-len(sums))))
	for i := range to {
		sums[i] = risen(sums[i], at(from, i), to[i])
	}
	return sums
}

func at[T any](all []T, i int) (element T) {
	if i < len(all) {
		return all[i]
	}
	return element
}

// Totals holds every figure of a run that Prometheus gets as a counter or a histogram.
type Totals struct {
	Roots       RootTotals `json:"roots,omitzero"`
	ReleaseWait Durations  `json:"release_wait,omitzero"`
	// Components and Applications are indexed like the spec's, but may be shorter.
	Components   []ComponentTotals `json:"components,omitempty"`
	Applications []RootTotals      `json:"applications,omitempty"`
}

// TotalsOf returns a reading of a run's figures.
func TotalsOf(s *stats.Snapshot) Totals {
	t := Totals{Roots: rootTotals(s.Ledger, s.Tally, s.Latency), ReleaseWait: durationsOf(s.ReleaseWait)}
	for i := range s.Components {
		c := &s.Components[i]
		own := ComponentTotals{
			Roots: rootTotals(c.Roots.Ledger, c.Roots.Tally, c.Roots.Latency), Misses: c.Misses, Busy: c.Busy,
			Emitted: c.Emitted, Calls: c.Calls, Overruns: c.Overruns, Retries: c.Retries, Hung: c.Hung, Spoiled: c.Spoiled, Hedges: c.Hedges,
			HedgesWon: c.HedgesWon, Batches: c.Batches, Stragglers: c.Stragglers, Released: c.Released, Withheld: c.Withheld,
		}
		if len(c.Counters) > 0 {
			own.Custom = maps.Clone(c.Counters)
		}
		t.Components = append(t.Components, own)
	}
	for i := range s.Applications {
		a := &s.Applications[i]
		t.Applications = append(t.Applications, rootTotals(a.Ledger, a.Tally, a.Latency))
	}
	return t
}

// Component returns the totals of the i-th component.
func (t *Totals) Component(i int) ComponentTotals { return at(t.Components, i) }

// Application returns the totals of a pool's i-th application.
func (t *Totals) Application(i int) RootTotals { return at(t.Applications, i) }

// RootTotals counts the roots of a run, a spout or an application.
type RootTotals struct {
	Ledger outcome.Ledger `json:"ledger,omitzero"`
	// Shortfall is the work that is missing. It counts a straggler as a whole root, as the level does.
	Shortfall float64   `json:"shortfall,omitempty"`
	Latency   Durations `json:"latency,omitzero"`
}

func rootTotals(l outcome.Ledger, t perfguard.Tally, latency stats.Histogram) RootTotals {
	return RootTotals{l, t.Shortfall + float64(t.Stragglers), durationsOf(latency)}
}

func (r RootTotals) risen(from, to RootTotals) RootTotals {
	return RootTotals{
		r.Ledger.Plus(ledgerRise(from.Ledger, to.Ledger)), r.Shortfall + rise(from.Shortfall, to.Shortfall), r.Latency.risen(from.Latency, to.Latency),
	}
}

// ComponentTotals holds the counters of a [stats.Component].
type ComponentTotals struct {
	Roots      RootTotals        `json:"roots,omitzero"`
	Misses     outcome.Ledger    `json:"misses,omitzero"`
	Busy       time.Duration     `json:"busy_ns,omitempty"`
	Emitted    uint64            `json:"emitted,omitempty"`
	Calls      uint64            `json:"calls,omitempty"`
	Overruns   uint64            `json:"overruns,omitempty"`
	Retries    uint64            `json:"retries,omitempty"`
	Hung       uint64            `json:"hung,omitempty"`
	Spoiled    uint64            `json:"spoiled,omitempty"`
	Hedges     uint64            `json:"hedges,omitempty"`
	HedgesWon  uint64            `json:"hedges_won,omitempty"`
	Batches    uint64            `json:"batches,omitempty"`
	Stragglers uint64            `json:"stragglers,omitempty"`
	Released   uint64            `json:"released,omitempty"`
	Withheld   uint64            `json:"withheld,omitempty"`
	Custom     map[string]uint64 `json:"custom,omitempty"`
}

func (c *ComponentTotals) counts() []*uint64 {
	return []*uint64{
		&c.Emitted, &c.Calls, &c.Overruns, &c.Retries, &c.Hung, &c.Spoiled, &c.Hedges, &c.HedgesWon, &c.Batches, &c.Stragglers, &c.Released, &c.Withheld,
	}
}

func (c ComponentTotals) risen(from, to ComponentTotals) ComponentTotals {
	c.Roots, c.Misses = c.Roots.risen(from.Roots, to.Roots), c.Misses.Plus(ledgerRise(from.Misses, to.Misses))
	c.Busy += rise(from.Busy, to.Busy)
	before, after := from.counts(), to.counts()
	for i, count := range c.counts() {
		*count += rise(*before[i], *after[i])
	}
	if len(to.Custom) > 0 {
		custom := make(map[string]uint64, len(to.Custom))
		maps.Copy(custom, c.Custom)
		for name, n := range to.Custom {
			custom[name] += rise(from.Custom[name], n)
		}
		c.Custom = custom
	}
	return c
}

// Bounds are the upper bounds of the buckets of [Durations], in seconds.
var Bounds = [...]float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60}

// Durations is a coarse histogram.
type Durations struct {
	// Counts holds, for each of the [Bounds], the durations that are above the one before. The last are above all.
	Counts [len(Bounds) + 1]uint64 `json:"counts"`
	// Seconds is their sum.
	Seconds float64 `json:"seconds"`
}

// durationsOf counts each duration at the top of its bucket in h, which overstates it by 1% at most.
func durationsOf(h stats.Histogram) (d Durations) {
	for _, b := range h {
		i, _ := slices.BinarySearch(Bounds[:], b.UpTo.Seconds())
		d.Counts[i] += b.Count
		d.Seconds += float64(b.Count) * b.UpTo.Seconds()
	}
	return d
}

func (d Durations) risen(from, to Durations) Durations {
	for i := range d.Counts {
		d.Counts[i] += rise(from.Counts[i], to.Counts[i])
	}
	d.Seconds += rise(from.Seconds, to.Seconds)
	return d
}
