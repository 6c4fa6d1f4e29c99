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
