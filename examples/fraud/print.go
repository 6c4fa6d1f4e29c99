package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale"
)

// document is all that a run prints.
type document struct {
	Synthetic bool    `json:"synthetic"`
	Full      summary `json:"full"`
	Fallback  summary `json:"fallback"`
	All       summary `json:"all"`
	// Causes counts the fallback verdicts by how their payments missed.
	Causes map[string]int `json:"fallback_causes"`
	*gale.Report
}

// summary sums up some answers.
type summary struct {
	Answers  int              `json:"answers"`
	Declined int              `json:"declined"`
	Overdue  int              `json:"over_deadline"`
	After    gale.Percentiles `json:"answer_ms"`
}

func summarize(answers []answer) summary {
	s := summary{Answers: len(answers)}
	times := make([]time.Duration, len(answers))
	for i, a := range answers {
		times[i] = a.After
		if a.After > deadline {
			s.Overdue++
		}
		if !a.Verdict.Approved {
			s.Declined++
		}
	}
	s.After = gale.NewPercentiles(times)
	return s
}

func (j *job) document(r *gale.Report) document {
	var full, fallback []answer
	causes := map[string]int{}
	for _, a := range j.answers {
		if cause := a.Verdict.Fallback; cause == "" {
			full = append(full, a)
		} else {
			fallback = append(fallback, a)
			causes[cause]++
		}
	}
	return document{
		Synthetic: true, Full: summarize(full), Fallback: summarize(fallback), All: summarize(j.answers), Causes: causes, Report: r,
	}
}

func (j *job) print(w io.Writer, r *gale.Report, asJSON bool) error {
	doc := j.document(r)
	if asJSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(doc)
	}

	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "Answered %d of %d synthetic payments, %d of them after more than %d ms.\n\n",
		doc.All.Answers, r.Outcomes.Emitted, doc.All.Overdue, deadline.Milliseconds())
	const row = "%-9s %8v %9v %9s %9s %9s %9s %11v\n"
	fmt.Fprintf(out, row, "Verdict", "Answers", "Declined", "p50", "p90", "p99", "max", fmt.Sprintf("Over %d ms", deadline.Milliseconds()))
	line := func(name string, s summary) {
		if s.Answers > 0 {
			fmt.Fprintf(out, row, name, s.Answers, s.Declined, millis(s.After.P50), millis(s.After.P90), millis(s.After.P99), millis(s.After.Max), s.Overdue)
		}
	}
	line("full", doc.Full)
	line("fallback", doc.Fallback)
	line("all", doc.All)
	if len(doc.Causes) > 0 {
		fmt.Fprint(out, "\nFallbacks\n")
	}
	for _, cause := range slices.Sorted(maps.Keys(doc.Causes)) {
		fmt.Fprintf(out, "%9d %s\n", doc.Causes[cause], cause)
	}
	fmt.Fprintln(out)
	if _, err := r.WriteTo(out); err != nil {
		return err
	}
	return out.Flush()
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
