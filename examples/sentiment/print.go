package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/gale-stream/gale"
)

// results is what one application has sent back.
type results struct {
	latencies map[int][]time.Duration // by priority
	counts    map[string]int          // by label
}

func newResults() *results {
	return &results{latencies: map[int][]time.Duration{}, counts: map[string]int{}}
}

func (r *results) addTimings(timings []timing) {
	for _, t := range timings {
		r.latencies[t.Priority] = append(r.latencies[t.Priority], t.Latency)
	}
}

func (r *results) addCounts(counts map[string]int) {
	for label, n := range counts {
		r.counts[label] += n
	}
}

func millis(d time.Duration) float64 { return 1000 * d.Seconds() }

// document is all that a run prints.
type document struct {
	Labels     map[string]int `json:"labels"`
	Priorities []row          `json:"priorities"`
	*gale.Report
}

type row struct {
	Priority int     `json:"priority"`
	Texts    int     `json:"texts"`
	P50      float64 `json:"p50_ms"`
	P99      float64 `json:"p99_ms"`
	FIFOP50  float64 `json:"fifo_p50_ms"`
	FIFOP99  float64 `json:"fifo_p99_ms"`
}

func (j *job) document(r *gale.Report) document {
	ranked, fifo := j.results[byPriority], j.results[byArrival]
	doc := document{Labels: ranked.counts, Priorities: []row{}, Report: r}
	for _, p := range slices.Backward(slices.Sorted(maps.Keys(ranked.latencies))) {
		with, without := gale.NewPercentiles(ranked.latencies[p]), gale.NewPercentiles(fifo.latencies[p])
		doc.Priorities = append(doc.Priorities, row{
			Priority: p, Texts: len(ranked.latencies[p]),
			P50: millis(with.P50), P99: millis(with.P99), FIFOP50: millis(without.P50), FIFOP99: millis(without.P99),
		})
	}
	return doc
}

func (j *job) print(w io.Writer, r *gale.Report, asJSON bool) error {
	doc := j.document(r)
	if asJSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(doc)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "Label\tTexts\t\n")
	for _, label := range slices.Sorted(maps.Keys(doc.Labels)) {
		fmt.Fprintf(table, "%.40q\t%d\t\n", label, doc.Labels[label])
	}
	fmt.Fprint(table, "\nPriority\tTexts\tp50\tp99\tFIFO p50\tFIFO p99\t\n")
	for _, p := range doc.Priorities {
		fmt.Fprintf(table, "%d\t%d\t%.1f ms\t%.1f ms\t%.1f ms\t%.1f ms\t\n", p.Priority, p.Texts, p.P50, p.P99, p.FIFOP50, p.FIFOP99)
	}
	return table.Flush()
}
