package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/cmd/galebench/internal/bare"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/digest"
)

const (
	// A rate is sustained if this share of the tuples is on time, and the run takes at most so many times its schedule.
	sustainedShare, sustainedStretch = 0.999, 1.05
	// The search for that rate lowers it by a factor at a time, and gives up after so many runs.
	sustainStep, sustainRuns = 0.9, 15
	// hopBunch is the shortest sleep of a source with a rate.
	hopBunch = 500 * time.Microsecond
)

type hops struct {
	tuples, workers, rate        int
	deadline                     time.Duration
	structs, live, sustain, bare bool
	venue                        venue
}

func (m *hops) command() *cobra.Command {
	c := &cobra.Command{
		Use: hopsName, Short: "The rate of a job that does nothing but pass tuples on and count them", Args: cobra.NoArgs,
		Long: `Runs source, round-robin, identity, by key, and a count in keyed state, with two tasks of each and
10,000 keys. Each tuple is a root, with a deadline and a guarantee of 95%. The time runs from the first
tuple to the last count. Each key's count is checked. Two workers in this process have one task of
each component; on a cluster, nimbus places them.

With --live the deadline is hard, and only tuples that finish on time count towards the rate. If any
are shed or expire, the sum of the counts is checked against the ledger. The source is one of these:

--live            It emits as fast as Emit lets it, and a tuple's clock starts when it is emitted.
--live --rate N   It offers N tuples a second, and a tuple's clock starts at its scheduled time, however
                  late it is emitted. So nothing that Gale does can slow the offer.
--live --sustain  The first, and then the second, from the rate of the first down in steps of 10%. It
                  reports the first run in which 99.9% are on time, and that ends within 105% of its
                  schedule's length, so that no backlog hides behind the deadline.

` + venueHelp + `
A waiting source on a cluster gives each tuple a position, so that it can rewind.`,
	}
	c.Flags().IntVar(&m.tuples, "tuples", 50_000_000, "count `N` tuples")
	c.Flags().IntVar(&m.workers, "workers", 1, "run `N` workers, 1 or 2")
	c.Flags().DurationVar(&m.deadline, "deadline", time.Second, "give each tuple this `time`")
	c.Flags().BoolVar(&m.structs, "struct", false, "send structs with a number, two strings and a time, not bare numbers")
	c.Flags().BoolVar(&m.live, "live", false, "make the source live")
	c.Flags().IntVar(&m.rate, "rate", 0, "have the live source offer `N` tuples a second")
	c.Flags().BoolVar(&m.sustain, "sustain", false, "find the highest offered rate at which nearly all are on time")
	c.Flags().BoolVar(&m.bare, "bare", false, "also run the job on plain goroutines, with batches over channels, and compare")
	m.venue.bind(c.Flags())
	return c
}

func (m *hops) check([]string) error {
	switch {
	case !m.live && (m.rate != 0 || m.sustain):
		return errors.New("--rate and --sustain are for a live source; add --live")
	case m.rate != 0 && m.sustain:
		return errors.New("--sustain chooses its own rates; leave out --rate or --sustain")
	case m.rate > 0 && m.tuples/m.rate > 3600:
		return errors.New("the run would take more than an hour; raise --rate or lower --tuples")
	}
	return cmp.Or(
		within("tuples", m.tuples, 1, 2_000_000_000), within("workers", m.workers, 1, 2), within("rate", m.rate, 0, 1_000_000_000),
		within("deadline", m.deadline, time.Millisecond, time.Hour), m.venue.check(),
	)
}

type hopsResult struct {
	Tuples  int     `json:"tuples"`
	Seconds float64 `json:"seconds"`
	// PerSecond counts all tuples of a waiting source, and those of a live source that were on time.
	PerSecond float64 `json:"tuples_per_s"`
	Offered   float64 `json:"offered_per_s,omitempty"`
	OnTime    uint64  `json:"on_time"`
	Late      uint64  `json:"late"`
	Shed      uint64  `json:"shed"`
	Expired   uint64  `json:"expired"`
	// OverNATS is the share of all hops that went from one worker to the other. Allocations are the whole process's,
	// with its start and end. Both are nil for a run on a cluster.
	OverNATS    *float64 `json:"share_over_nats"`
	Allocations *float64 `json:"allocations_per_tuple"`
	*Baseline
}

func (m *hops) measure(ctx context.Context, progress io.Writer) (result, error) {
	return m.venue.visit(ctx, func() (result, error) {
		r, err := m.run(ctx, float64(m.rate))
		if err == nil && m.sustain {
			r, err = m.search(ctx, progress, r.PerSecond)
		}
		if err == nil && m.bare {
			r.Baseline, err = m.baseline(ctx, r.PerSecond)
		}
		return r, err
	})
}

// run runs the job once, at a rate or with 0 as fast as it goes.
func (m *hops) run(ctx context.Context, rate float64) (*hopsResult, error) {
	j := &hopJob{
		Tuples: int64(m.tuples), Workers: m.workers, Deadline: m.deadline, Rate: rate, Bunch: hopBunch,
		Structs: m.structs, Live: m.live, Placed: !m.live && !m.venue.local(),
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	report, err := m.venue.run(ctx, j)
	runtime.ReadMemStats(&after)
	if err != nil {
		return nil, err
	}
	l, tuples := report.Outcomes, float64(m.tuples)
	r := &hopsResult{Tuples: m.tuples, Seconds: j.watch.Seconds(), Offered: rate, OnTime: l.Complete, Late: l.Late, Shed: l.Shed, Expired: l.Expired}
	r.PerSecond = tuples / r.Seconds
	if m.live {
		r.PerSecond = float64(r.OnTime) / r.Seconds
	}
	if m.venue.local() {
		r.OverNATS, r.Allocations = new(float64(report.NATS.Extended)/(2*tuples)), new(float64(after.Mallocs-before.Mallocs)/tuples)
	}
	return r, j.check(l)
}

// search returns the first run that sustains its rate, from the given rate down.
func (m *hops) search(ctx context.Context, progress io.Writer, rate float64) (*hopsResult, error) {
	if rate == 0 {
		return nil, errors.New("no tuple was on time; raise --deadline")
	}
	fmt.Fprintf(progress, "as fast as Emit lets it: %s a second on time\n", whole(rate))
	for range sustainRuns {
		r, err := m.run(ctx, rate)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(progress, "%s a second offered: %s a second on time, %s missed\n", whole(rate), whole(r.PerSecond), whole(r.Shed+r.Expired))
		if r.sustained() {
			return r, nil
		}
		rate *= sustainStep
	}
	return nil, fmt.Errorf("none of %d rates was sustained; raise --tuples or --deadline", sustainRuns)
}

func (r *hopsResult) sustained() bool {
	tuples := float64(r.Tuples)
	return float64(r.OnTime) >= sustainedShare*tuples && r.Seconds <= sustainedStretch*tuples/r.Offered
}

func (m *hops) baseline(ctx context.Context, galePerSecond float64) (*Baseline, error) {
	var keys digest.Digest
	var took time.Duration
	tuples := int64(m.tuples)
	if m.structs {
		keys, took = bare.Hops(ctx, tuples, newSite().visit, visit.key)
	} else {
		keys, took = bare.Hops(ctx, tuples, number, hopKey)
	}
	if err := checkHopCounts(keys, tuples); err != nil {
		return nil, fmt.Errorf("on plain goroutines, %w", err)
	}
	return newBaseline(float64(tuples)/took.Seconds(), galePerSecond), nil
}

func (r *hopsResult) text() string {
	rows := [][]string{{"tuples", whole(r.Tuples)}, {"  a second", whole(r.PerSecond)}}
	if r.Offered > 0 {
		rows = append(rows, []string{"  offered a second", whole(r.Offered)})
	}
	rows = append(rows,
		[]string{"  on time", whole(r.OnTime)}, []string{"  late", whole(r.Late)},
		[]string{"  shed", whole(r.Shed)}, []string{"  expired", whole(r.Expired)},
	)
	if r.OverNATS != nil {
		rows = append(rows, []string{"hops over NATS", percent(*r.OverNATS)}, []string{"allocations a tuple", fmt.Sprintf("%.4f", *r.Allocations)})
	}
	if r.Baseline != nil {
		rows = append(rows, []string{"plain goroutines, a second", whole(r.BarePerSecond)}, []string{"  times as fast", fmt.Sprintf("%.1f", r.Cost)})
	}
	return table(rows...)
}
