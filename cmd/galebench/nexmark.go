package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/cmd/galebench/internal/bare"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/market"
	"github.com/gale-stream/gale/cmd/galebench/internal/stopwatch"
	"github.com/gale-stream/gale/topology"
)

const (
	nexmarkName = "nexmark"
	// bareQuery is the query that is also written with plain goroutines.
	bareQuery = "q1"
)

type nexmarks struct {
	events      int64
	workers     int
	scale, bare bool
	venue       venue
	queries     []nexmark.Query
}

func (m *nexmarks) command() *cobra.Command {
	c := &cobra.Command{
		Use: "nexmark [QUERY...]", Short: "The rate and memory of the Nexmark queries q0 to q22",
		Long: `Runs the named queries, or all of them, at default settings, with two tasks of each component. The
time runs from the first event to the last row, or for q10 to the end of the topology. Then a plain loop
computes the same rows, and a query is right if their number and checksum are equal. For a query that
updates its rows, those are the last rows of each key.

` + venueHelp + `

The heap is the most that a collection found live, less what was live before the run. The keys are the
most that the workers reported. Neither is measured on a cluster. q10 writes about 260 bytes an event to
a temporary folder, so its workers must run on this machine.`,
	}
	c.Flags().Int64Var(&m.events, "events", 3_000_000, "generate `N` events, of which 100,000 make a second of event time")
	c.Flags().IntVar(&m.workers, "workers", 1, "run `N` workers, 1 or 2")
	c.Flags().BoolVar(&m.scale, "scale", false, "run each query again with ten times the events, and compare")
	c.Flags().BoolVar(&m.bare, "bare", false, "also run q1 on plain goroutines, with batches over channels, and compare")
	m.venue.bind(c.Flags())
	return c
}

func (m *nexmarks) check(names []string) error {
	for _, name := range names {
		if !slices.ContainsFunc(nexmark.Suite, func(q nexmark.Query) bool { return q.Name == name }) {
			return fmt.Errorf("there is no query %q; choose from q0 to q22, with spaces between them", name)
		}
	}
	if m.bare && len(names) > 0 && !slices.Contains(names, bareQuery) {
		return errors.New("--bare compares only q1; name that too")
	}
	m.queries = slices.DeleteFunc(slices.Clone(nexmark.Suite), func(q nexmark.Query) bool {
		return len(names) > 0 && !slices.Contains(names, q.Name)
	})
	return cmp.Or(within("events", m.events, 1, 1_000_000_000), within("workers", m.workers, 1, 2), m.venue.check())
}

func (m *nexmarks) measure(ctx context.Context, progress io.Writer) (result, error) {
	return m.venue.visit(ctx, func() (result, error) {
		r := &nexmarkResult{Events: m.events, Workers: m.workers, Queries: map[string]*queryRun{}}
		for _, q := range m.queries {
			run, err := m.measureQuery(ctx, progress, q, m.events)
			if err == nil && m.scale {
				if run.Tenfold, err = m.measureQuery(ctx, progress, q, 10*m.events); err == nil {
					run.TimeRatio = run.Tenfold.Seconds / run.Seconds
				}
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", q.Name, err)
			}
			r.Queries[q.Name] = run
		}
		return r, nil
	})
}

func (m *nexmarks) measureQuery(ctx context.Context, progress io.Writer, q nexmark.Query, events int64) (*queryRun, error) {
	feed := market.Feed{Events: events, Step: market.Step}
	r, err := runQuery(ctx, &m.venue, q, &queryJob{Feed: feed, Workers: m.workers})
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(progress, "%s, %s events: %.2f s\n", q.Name, whole(int(events)), r.Seconds)
	if !m.bare || q.Name != bareQuery {
		return r, nil
	}
	rows, took := bare.Q1(ctx, feed)
	if want := q.Reference(feed); rows != want {
		return nil, fmt.Errorf("plain goroutines gave %d rows with the checksum %016x, but the reference has %d with %016x", rows.Rows, rows.Sum, want.Rows, want.Sum)
	}
	r.Baseline = newBaseline(float64(events)/took.Seconds(), r.PerSecond)
	return r, nil
}

// queryJob is one run of a query.
type queryJob struct {
	Query   string
	Feed    market.Feed
	Workers int
	// Epoch, unless it is 0, replaces the default length of an epoch.
	Epoch  time.Duration
	Folder string

	rows  nexmark.Rows
	watch *stopwatch.Watch
}

func (*queryJob) name() string { return nexmarkName }

func (j *queryJob) add(b *topology.Builder) {
	b.Set(topology.Workers(j.Workers))
	if j.Epoch > 0 {
		b.Set(topology.EpochLength(j.Epoch))
	}
	for _, q := range nexmark.Suite {
		if q.Name == j.Query {
			j.rows, j.watch = q.Add(b, j.Feed.Spout, j.Folder)
		}
	}
}

// runQuery gives a job its query and folder, measures it, and only then computes the reference.
func runQuery(ctx context.Context, v *venue, q nexmark.Query, j *queryJob) (_ *queryRun, err error) {
	j.Query = q.Name
	if j.Folder, err = os.MkdirTemp("", "galebench-nexmark-"); err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(j.Folder) }()

	var used Footprint
	runtime.GC() // it takes two collections to free the pools of the run before
	heapBefore, processorBefore := liveHeapMB(), processorTime()
	note := func(report *gale.Report) {
		var keys uint64
		for _, c := range report.Components {
			keys += c.Keys
		}
		used.Keys, used.HeapMB = max(used.Keys, keys), max(used.HeapMB, lastLiveHeapMB()-heapBefore)
	}
	report, err := v.run(ctx, j, gale.Progress(note))
	if err != nil {
		return nil, err
	}
	r := &queryRun{Seconds: j.watch.Seconds()}
	r.PerSecond = float64(j.Feed.Events) / r.Seconds
	if v.local() {
		note(report)
		used.ProcessorSeconds, r.Footprint = (processorTime() - processorBefore).Seconds(), &used
	}

	got, err := j.rows()
	if err != nil {
		return nil, err
	}
	r.Rows, r.Checksum = got.Rows, fmt.Sprintf("%016x", got.Sum)
	if want := q.Reference(j.Feed); got != want {
		r.Fault = fmt.Sprintf("%d rows with the checksum %s, but the reference has %d with %016x", got.Rows, r.Checksum, want.Rows, want.Sum)
	} else if report.Level < 1 {
		r.Fault = fmt.Sprintf("the level is %v: %s", report.Level, strings.Join(report.Warnings, "; "))
	}
	r.Right = r.Fault == ""
	return r, nil
}
