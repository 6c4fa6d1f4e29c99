package history

import (
	"time"

	"github.com/gale-stream/gale/outcome"
)

// The spans of time that are remembered.
const (
	// Window is the span of [Recent].
	Window = time.Minute
	// Step is the usual span of a [Point].
	Step = 10 * time.Second
	// Horizon is how far back points go.
	Horizon = time.Hour
	// MaxPoints is the most points that are kept for one run.
	MaxPoints = int(Horizon / Step)
)

// Point is what one run of a topology did in a span of time.
type Point struct {
	// At is when the span ended. Span is longer than [Step] if nimbus had no leader for a part of it.
	At   time.Time     `json:"at"`
	Span time.Duration `json:"span_ns"`
	// Ledger counts the roots that were emitted, and those that ended.
	Ledger outcome.Ledger `json:"ledger,omitzero"`
	// Level is the mean level of the roots that ended, or 1 if none did. Uncounted is set if an unknown number of
	// further roots were lost.
	Level     float64   `json:"level"`
	Uncounted bool      `json:"uncounted,omitempty"`
	Latency   Quantiles `json:"latency,omitzero"`
	Released  uint64    `json:"released,omitempty"`
	Withheld  uint64    `json:"withheld,omitempty"`
}

// Run is the history of one submission.
type Run struct {
	ID      string `json:"id"`
	Version int    `json:"version"`
	// Deadline is the shortest of its spouts' deadlines, or 0 if they have none. Guarantee is their highest.
	Deadline  time.Duration `json:"deadline_ns"`
	Guarantee float64       `json:"guarantee"`
	// Points are oldest first. The last of a live run may be shorter than [Step], and still grow.
	Points []Point `json:"points"`
}

// History is the answer to a request for a topology's history.
type History struct {
	// Now is the time on the leader's clock.
	Now time.Time `json:"now"`
	// Runs are oldest first.
	Runs []Run `json:"runs"`
}
