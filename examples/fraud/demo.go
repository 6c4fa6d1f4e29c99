package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/connector"
)

// demo is a client of the service. It sends synthetic payments, and sums up the answers.
type demo struct {
	payments, rate int
	seed           uint64

	answers []answer
}

// answer is the body of a response.
type answer struct {
	Value              verdict
	Outcome, Component string
	Level              float64
	Fallback           bool

	// after is the time since the payment was due to be sent.
	after time.Duration
}

// send keeps to its schedule when the service falls behind, so any wait counts against the deadline.
func (d *demo) send(ctx context.Context, url string) error {
	const inFlight, cards = 512, 10_000
	to := backEnds{url, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: inFlight}}}
	defer to.client.CloseIdleConnections()
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(inFlight)
	var mu sync.Mutex

	random, start := rand.New(rand.NewPCG(d.seed, 0)), time.Now()
	for i := range d.payments {
		due := start.Add(time.Duration(i) * time.Second / time.Duration(d.rate))
		if !connector.Sleep(ctx, time.Until(due)) {
			break
		}
		p := payment{Card: 1 + random.Uint64N(cards), Cents: drawCents(random)}
		requests.Go(func() error {
			a, err := post[answer](context.WithoutCancel(ctx), to, "/check", p)
			if err != nil {
				return err
			}
			a.after = time.Since(due)
			mu.Lock()
			defer mu.Unlock()
			d.answers = append(d.answers, a)
			return nil
		})
	}
	return requests.Wait()
}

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
		times[i] = a.after
		if a.after > deadline {
			s.Overdue++
		}
		if !a.Value.Approved {
			s.Declined++
		}
	}
	s.After = gale.NewPercentiles(times)
	return s
}

func (d *demo) document(r *gale.Report) document {
	var full, fallback []answer
	causes := map[string]int{}
	for _, a := range d.answers {
		if a.Fallback {
			fallback = append(fallback, a)
			causes[a.Outcome+" at "+a.Component]++
		} else {
			full = append(full, a)
		}
	}
	return document{
		Synthetic: true, Full: summarize(full), Fallback: summarize(fallback), All: summarize(d.answers), Causes: causes, Report: r,
	}
}

func (d *demo) print(w io.Writer, r *gale.Report, asJSON bool) error {
	doc := d.document(r)
	if asJSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(doc)
	}
	out := bufio.NewWriter(w)
	if doc.All.Answers > 0 {
		doc.printTable(out)
	}
	if _, err := r.WriteTo(out); err != nil {
		return err
	}
	return out.Flush()
}

func (doc document) printTable(out io.Writer) {
	fmt.Fprintf(out, "Answered %d of %d synthetic payments, %d of them after more than %d ms.\n\n",
		doc.All.Answers, doc.Outcomes.Emitted, doc.All.Overdue, deadline.Milliseconds())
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
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
