package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

const (
	figureExecutors = 5
	figureGuarantee = 0.95
	// A deadline holds if no more than one root in missOneIn misses.
	missOneIn = 20
	// The longest path takes 49 ms on average and never less than 39. The search starts between
	// tooShort and ample, and gives up beyond hopeless.
	tooShort, ample, hopeless = 36 * time.Millisecond, 100 * time.Millisecond, 4 * time.Second
)

type budgets struct {
	roots int
	step  time.Duration
	seed  uint64
}

func (u *budgets) command() *cobra.Command {
	c := &cobra.Command{
		Use: "budgets", Short: "The shortest deadline that holds on the paper's Figure 4, by each budget rule", Args: cobra.NoArgs,
		Long: `Finds by bisection the shortest deadline at which 95% of roots meet a 95% guarantee, under static
and under forking budgets.

The topology is the paper's Figure 4, with its joins and its race, on one worker with five
executors. A live source sends one root at a time. Bolt i has a length of i ms, which varies evenly
by 20% either way. It waits that out, or stops at its budget and reports the level that it reached.
Every trial has the same lengths, and ends early once too many roots have missed.`,
	}
	c.Flags().IntVar(&u.roots, "roots", 200, "try each deadline on `N` roots")
	c.Flags().DurationVar(&u.step, "step", time.Millisecond, "find the deadlines to within this `time`")
	c.Flags().Uint64Var(&u.seed, "seed", 1, "draw the lengths from this `number`")
	return c
}

func (u *budgets) check([]string) error {
	return cmp.Or(within("roots", u.roots, 1, 1_000_000), within("step", u.step, 10*time.Microsecond, time.Second))
}

type budgetsResult struct {
	Static  float64 `json:"static_deadline_ms"`
	Forking float64 `json:"forking_deadline_ms"`
	// Gain is the fraction by which forking's deadline is shorter.
	Gain   float64 `json:"gain"`
	Trials []trial `json:"trials"`
}

// trial is one run at one deadline.
type trial struct {
	Rule     topology.BudgetRule `json:"budgets"`
	Deadline float64             `json:"deadline_ms"`
	Held     bool                `json:"held"`
	Outcomes outcome.Ledger      `json:"outcomes"`
}

func (t trial) met() uint64 { return t.Outcomes.Complete + t.Outcomes.Partial }

func (u *budgets) measure(ctx context.Context, progress io.Writer) (result, error) {
	r := new(budgetsResult)
	search := func(rule topology.BudgetRule) (time.Duration, error) {
		return shortest(u.step, func(d time.Duration) (bool, error) {
			t, err := u.try(ctx, rule, d)
			if err != nil {
				return false, fmt.Errorf("%s budgets at %v: %w", rule, d, err)
			}
			r.Trials = append(r.Trials, t)
			fmt.Fprintf(progress, "%s budgets at %v: %d of %d roots met the guarantee\n", rule, d, t.met(), t.Outcomes.Emitted)
			return t.Held, nil
		})
	}
	static, err := search(topology.Static)
	if err != nil {
		return nil, err
	}
	forking, err := search(topology.Forking)
	if err != nil {
		return nil, err
	}
	r.Static, r.Forking = millis(static), millis(forking)
	r.Gain = 1 - r.Forking/r.Static
	return r, nil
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
			return 0, fmt.Errorf("no deadline up to %v holds; is the machine busy?", missed)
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

func (u *budgets) try(ctx context.Context, rule topology.BudgetRule, d time.Duration) (trial, error) {
	source := &lockstep{most: u.roots, mayMiss: u.roots / missOneIn, ended: make(chan spout.Root[token], 1)}
	levels := map[int]float64{}
	graph := figure4{seed: u.seed, arrived: func(t token) { levels[t.Root] = t.Level }}
	report, err := run(ctx, func(b *topology.Builder) {
		b.Set(topology.Workers(1), topology.Budgets(rule))
		graph.add(b, topology.AddSpout(b, "roots", source.spout, topology.Live(), topology.Deadline(d), topology.Guarantee(figureGuarantee)))
	}, figureExecutors, gale.Slots(figureExecutors))
	if err != nil {
		return trial{}, err
	}

	t := trial{Rule: rule, Deadline: millis(d), Held: len(source.met) >= source.most-source.mayMiss, Outcomes: report.Outcomes}
	if t.met() != uint64(len(source.met)) {
		return t, fmt.Errorf("%d roots were reported on time, and the ledger is %+v", len(source.met), t.Outcomes)
	}
	for _, r := range source.met {
		const rounding = 1e-6
		if level := levels[r.Value.Root]; r.Level < figureGuarantee || math.Abs(r.Level-level) > rounding {
			return t, fmt.Errorf("root %d was reported on time at level %v, and its bolts reached %v", r.Value.Root, r.Level, level)
		}
	}
	return t, nil
}

// lockstep is a spout that emits a root when the one before has its outcome.
type lockstep struct {
	most, mayMiss int
	ended         chan spout.Root[token]
	sent          int
	met           []spout.Root[token]
}

func (l *lockstep) spout() *lockstep { return l }

func (l *lockstep) Observe(r spout.Root[token]) { l.ended <- r }

func (l *lockstep) Next(c *spout.Call[token]) error {
	if l.sent > 0 {
		select {
		case r := <-l.ended:
			if r.Outcome.OnTime() {
				l.met = append(l.met, r)
			}
		case <-c.Context().Done():
			return nil
		}
	}
	if l.sent == l.most || l.sent-len(l.met) > l.mayMiss {
		return io.EOF
	}
	c.Emit(token{Root: l.sent, Level: 1})
	l.sent++
	return nil
}

func (r *budgetsResult) text() string {
	rows := [][]string{{"Budgets", "Deadline", "Roots", "Met", "Rejected", "Expired", "Shed", "Holds"}}
	for _, t := range r.Trials {
		holds := "no"
		if t.Held {
			holds = "yes"
		}
		o := t.Outcomes
		rows = append(rows, []string{
			string(t.Rule), fmt.Sprintf("%g ms", t.Deadline), whole(o.Emitted), whole(t.met()), whole(o.Rejected), whole(o.Expired), whole(o.Shed), holds,
		})
	}
	return table(rows...) + fmt.Sprintf("\nThe shortest deadline at which 95%% of roots meet a 95%% guarantee is %g ms under static budgets\n"+
		"and %g ms under forking budgets: a gain of %s.\n", r.Static, r.Forking, percent(r.Gain))
}
