package main

import (
	"errors"
	"fmt"
	"iter"

	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark"
)

// queryRun is what one run of a Nexmark query gave and took.
type queryRun struct {
	Right bool `json:"right"`
	// Fault says why the run is not right.
	Fault    string `json:"fault,omitempty"`
	Rows     int64  `json:"rows"`
	Checksum string `json:"checksum"`

	PerSecond float64 `json:"events_per_s"`
	Seconds   float64 `json:"seconds"`
	*Footprint
	*Baseline

	// Tenfold is the run with ten times the events, and TimeRatio is how many times as long it took.
	Tenfold   *queryRun `json:"ten_times_the_events,omitempty"`
	TimeRatio float64   `json:"time_ratio,omitempty"`
}

// Footprint is what a run in this process has used.
type Footprint struct {
	ProcessorSeconds float64 `json:"cpu_s"`
	Keys             uint64  `json:"peak_keys"`
	HeapMB           float64 `json:"peak_heap_mb"`
}

type nexmarkResult struct {
	Events  int64                `json:"events"`
	Workers int                  `json:"workers"`
	Queries map[string]*queryRun `json:"queries"`
}

// inOrder yields the runs by their query's name, from q0 on.
func (r *nexmarkResult) inOrder() iter.Seq2[string, *queryRun] {
	return func(yield func(string, *queryRun) bool) {
		for _, q := range nexmark.Suite {
			if run, ok := r.Queries[q.Name]; ok && !yield(q.Name, run) {
				return
			}
		}
	}
}

func (r *nexmarkResult) wrong() error {
	var faults []error
	for name, run := range r.inOrder() {
		if !run.Right {
			faults = append(faults, fmt.Errorf("%s is wrong: %s", name, run.Fault))
		}
		if run.Tenfold != nil && !run.Tenfold.Right {
			faults = append(faults, fmt.Errorf("%s is wrong with ten times the events: %s", name, run.Tenfold.Fault))
		}
	}
	return errors.Join(faults...)
}

func (r *nexmarkResult) text() string {
	rows := [][]string{{"query", "right", "rows", "checksum", "events/s", "cpu", "keys", "heap"}}
	for name, run := range r.inOrder() {
		rows = append(rows, run.cells(name))
		if run.Tenfold != nil {
			rows[0] = append(rows[0][:8], "time")
			rows = append(rows, append(run.Tenfold.cells("  x10"), fmt.Sprintf("x%.1f", run.TimeRatio)))
		}
	}
	if run := r.Queries[bareQuery]; run != nil && run.Baseline != nil {
		return table(rows...) + fmt.Sprintf("\nPlain goroutines run %s at %s events a second, %.1f times as fast.\n", bareQuery, whole(run.BarePerSecond), run.Cost)
	}
	return table(rows...)
}

func (r *queryRun) cells(name string) []string {
	right := "yes"
	if !r.Right {
		right = "NO"
	}
	cells := []string{name, right, whole(int(r.Rows)), r.Checksum, whole(r.PerSecond)}
	if r.Footprint == nil {
		return append(cells, "-", "-", "-")
	}
	return append(cells, fmt.Sprintf("%.1f s", r.ProcessorSeconds), whole(r.Keys), whole(r.HeapMB)+" MB")
}
