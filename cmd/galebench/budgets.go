package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/topology"
)

const (
	// A deadline holds if the fraction mustMeet of the roots meet the paper's guarantee.
	paperGuarantee, mustMeet = 0.95, 0.95
	// The longest path takes 49 ms on average and never less than 39. The search starts between
	// tooShort and ample, and gives up beyond hopeless.
	tooShort, ample, hopeless = 36 * time.Millisecond, 100 * time.Millisecond, 4 * time.Second
)

// Budgets are compared with none at each of these. The deadlines, in ms, go from too short to ample.
var (
	comparedGuarantees = []float64{0.5, 0.8, 0.95, 0.99}
	comparedDeadlines  = []float64{42, 46, 50, 54, 58, 70, 100}
)

type budgets struct {
	roots int
	calls int
	step  time.Duration
	seed  uint64
}

func (u *budgets) command() *cobra.Command {
	c := &cobra.Command{
		Use: "budgets", Short: "Forking budgets against none and against static ones, on the paper's Figure 4", Args: cobra.NoArgs,
		Long: `Counts the roots that meet their guarantee in time, with forking budgets and with none, at four
guarantees and seven deadlines, with one root in flight and with many. Then finds by bisection the
shortest deadline at which 95% of roots, one at a time, meet a 95% guarantee under each rule.

The topology is the paper's Figure 4, with its joins and its race, on one worker, with a live
source. Bolt i has a length of i ms, which varies evenly by 20% either way. It waits that out, or
stops at its budget and reports the level that it reached. With no budgets it stops only when its
race is lost or its root has expired. Many roots arrive at random, 200 a second, at I/O bolts whose
calls overlap: six at once, and then so few that roots queue and are shed. Every trial has the same
lengths and arrivals, and counts its first roots too.

The engine runs on a fake clock, so its own work takes no time, and the machine changes no figure.`,
	}
	c.Flags().IntVar(&u.roots, "roots", 1000, "give each trial `N` roots, and four times as many where they queue")
	c.Flags().IntVar(&u.calls, "calls", 4, "where roots queue, let each bolt make `N` calls at once")
	c.Flags().DurationVar(&u.step, "step", time.Millisecond, "find the deadlines to within this `time`")
	c.Flags().Uint64Var(&u.seed, "seed", 1, "draw the lengths and arrivals from this `number`")
	return c
}

func (u *budgets) check([]string) error {
	return cmp.Or(within("roots", u.roots, 1, 1_000_000), within("calls", u.calls, 1, 1000), within("step", u.step, 10*time.Microsecond, time.Second))
}

type budgetsResult struct {
	None    float64 `json:"none_deadline_ms"`
	Static  float64 `json:"static_deadline_ms"`
	Forking float64 `json:"forking_deadline_ms"`
	// Gain is the fraction by which forking's deadline is shorter than static's.
	Gain float64 `json:"gain"`
	// Worst and Best are the least and the greatest gain of any comparison.
	Worst       float64      `json:"worst_gain_over_none"`
	Best        float64      `json:"best_gain_over_none"`
	Comparisons []comparison `json:"comparisons"`
	Trials      []trial      `json:"trials"`
}

// comparison holds the fractions of the roots that met the guarantee in one setting.
type comparison struct {
	setting
	None    float64 `json:"none"`
	Forking float64 `json:"forking"`
}

func (c comparison) gain() float64 { return c.Forking - c.None }

func (u *budgets) measure(ctx context.Context, progress io.Writer) (result, error) {
	r := new(budgetsResult)
	met := func(rule topology.BudgetRule, s setting) (float64, error) {
		t, err := u.try(ctx, rule, s)
		if err != nil {
			return 0, err
		}
		r.Trials = append(r.Trials, t)
		fmt.Fprintf(progress, "budgets %s, %s in flight, %g ms: %s met a guarantee of %s\n", rule, s.InFlight, s.Deadline, percent(t.met()), percent(s.Guarantee))
		return t.met(), nil
	}
	if err := r.compare(met); err != nil {
		return nil, err
	}
	return r, r.search(met, u.step)
}

// measurer runs a trial, and returns the fraction of its roots that met the guarantee.
type measurer func(topology.BudgetRule, setting) (float64, error)

func (r *budgetsResult) compare(met measurer) error {
	var gains []float64
	for _, load := range []inFlight{oneRoot, manyRoots, queuedRoots} {
		for _, d := range comparedDeadlines {
			// With no budgets every result is whole, so one trial serves for all guarantees.
			none, err := met(noBudgets, setting{load, paperGuarantee, d})
			if err != nil {
				return err
			}
			for _, g := range comparedGuarantees {
				c := comparison{setting: setting{load, g, d}, None: none}
				if c.Forking, err = met(topology.Forking, c.setting); err != nil {
					return err
				}
				r.Comparisons, gains = append(r.Comparisons, c), append(gains, c.gain())
			}
		}
	}
	r.Worst, r.Best = slices.Min(gains), slices.Max(gains)
	return nil
}

func (r *budgetsResult) search(met measurer, step time.Duration) error {
	found := []*float64{&r.None, &r.Static, &r.Forking}
	for i, rule := range []topology.BudgetRule{noBudgets, topology.Static, topology.Forking} {
		d, err := shortest(step, func(d time.Duration) (bool, error) {
			share, err := met(rule, setting{oneRoot, paperGuarantee, millis(d)})
			return share >= mustMeet, err
		})
		if err != nil {
			return err
		}
		*found[i] = millis(d)
	}
	r.Gain = 1 - r.Forking/r.Static
	return nil
}

// shortest returns a deadline that held, and is within step of one that did not.
func shortest(step time.Duration, holds func(time.Duration) (bool, error)) (time.Duration, error) {
	missed, held := tooShort, never
	for held-missed > step {
		d := missed + (held-missed)/2
		if held == never {
			d = max(ample, 2*missed)
		}
		if d > hopeless {
			return 0, fmt.Errorf("no deadline up to %v holds", missed)
		}
		switch ok, err := holds(d); {
		case err != nil:
			return 0, err
		case ok:
			held = d
		default:
			missed = d
		}
	}
	return held, nil
}

func (r *budgetsResult) text() string {
	rows := [][]string{{"In flight", "Deadline", "No budgets"}}
	for _, g := range comparedGuarantees {
		rows[0] = append(rows[0], fmt.Sprintf("Guarantee %g%%", 100*g))
	}
	for alike := range slices.Chunk(r.Comparisons, len(comparedGuarantees)) {
		row := []string{string(alike[0].InFlight), fmt.Sprintf("%g ms", alike[0].Deadline), percent(alike[0].None)}
		for _, c := range alike {
			row = append(row, percent(c.Forking))
		}
		rows = append(rows, row)
	}
	return "Roots that meet their guarantee in time, with no budgets and with forking budgets:\n\n" + table(rows...) +
		fmt.Sprintf("\nForking budgets gain from %.1f to %.1f points over none.\n"+
			"The shortest deadline at which 95%% of roots meet a 95%% guarantee is %g ms with no budgets, %g ms under\n"+
			"static budgets and %g ms under forking budgets: a gain of %s over static ones.\n",
			100*r.Worst, 100*r.Best, r.None, r.Static, r.Forking, percent(r.Gain))
}
