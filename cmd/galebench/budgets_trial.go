package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

// noBudgets stands for bolts that never look at their budget.
const noBudgets topology.BudgetRule = "none"

// inFlight says how many roots are in the topology at once.
type inFlight string

const (
	oneRoot inFlight = "one"
	// With manyRoots, they arrive at random, meanGap apart, so that about ten are in flight.
	manyRoots inFlight = "many"
	// With queuedRoots they arrive alike, and the bolts make fewer than ampleCalls calls at once.
	queuedRoots inFlight = "queued"
	ampleCalls           = 6
	meanGap              = 5 * time.Millisecond
)

// setting is the conditions under which budget rules are compared.
type setting struct {
	InFlight  inFlight `json:"in_flight"`
	Guarantee float64  `json:"guarantee"`
	Deadline  float64  `json:"deadline_ms"`
}

func (s setting) deadline() time.Duration {
	return time.Duration(math.Round(s.Deadline * float64(time.Millisecond)))
}

// trial is one run of Figure 4.
type trial struct {
	setting
	Rule     topology.BudgetRule `json:"budgets"`
	Outcomes outcome.Ledger      `json:"outcomes"`
	// Level is the mean level of all roots, where a miss counts as 0.
	Level float64 `json:"level"`
}

// met returns the fraction of the roots that met the guarantee in time.
func (t trial) met() float64 {
	return float64(t.Outcomes.Complete+t.Outcomes.Partial) / float64(t.Outcomes.Emitted)
}

// try runs one trial. All trials of a seed have the same lengths and arrivals.
func (u *budgets) try(ctx context.Context, rule topology.BudgetRule, s setting) (trial, error) {
	if ctx.Err() != nil {
		return trial{}, context.Cause(ctx)
	}
	var levels sync.Map // by root, as the bolts know them
	graph := figure4{seed: u.seed, fakeClock: true, ignoresBudgets: rule == noBudgets, arrived: func(t token) { levels.Store(t.Root, t.Level) }}
	gap := s.deadline
	if s.InFlight != oneRoot {
		random := rand.New(rand.NewPCG(u.seed, math.MaxUint64))
		graph.overlap, gap = ampleCalls, func() time.Duration { return time.Duration(random.ExpFloat64() * float64(meanGap)) }
	}

	sent := u.roots
	if s.InFlight == queuedRoots { // which roots are shed is a matter of chance, and moves a trial of 1,000 by two points
		graph.overlap, sent = u.calls, 4*u.roots
	}
	t := trial{setting: s, Rule: rule}
	var roots []spout.Root[token]
	err := simulate(func(h *topotest.Harness) {
		feed := topotest.NewFeed[token](h)
		h.Start(func(b *topology.Builder) {
			b.Set(topology.Workers(1))
			if rule != noBudgets {
				b.Set(topology.Budgets(rule))
			}
			graph.add(b, topology.AddSpout(b, "roots", feed.Spout, topology.Live(), topology.Deadline(s.deadline()), topology.Guarantee(s.Guarantee)))
		})
		for root := 0; root < sent && ctx.Err() == nil; root++ {
			feed.Send(token{Root: root, Level: 1})
			h.Advance(gap())
		}
		h.Drain()
		t.Outcomes, t.Level, roots = h.Ledger(), h.Level(), feed.Roots()
	})
	if err == nil {
		err = t.verify(sent, roots, &levels)
	}
	if err != nil {
		return t, fmt.Errorf("budgets %s at %+v: %w", rule, s, err)
	}
	return t, nil
}

// verify checks the ledger, and that each root that was on time has the level that its bolts reached.
func (t trial) verify(sent int, roots []spout.Root[token], levels *sync.Map) error {
	if o := t.Outcomes; o.Emitted != uint64(sent) || len(roots) != sent || o.InFlight()+o.Failed+o.Lost != 0 {
		return fmt.Errorf("of %d roots, %d were observed, and the ledger is %+v", sent, len(roots), o)
	}
	for _, r := range roots {
		const rounding = 1e-6
		stored, _ := levels.Load(r.Value.Root)
		level, _ := stored.(float64)
		if r.Outcome.OnTime() && (r.Level < t.Guarantee || math.Abs(r.Level-level) > rounding) {
			return fmt.Errorf("root %d was reported on time at level %v, and its bolts reached %v", r.Value.Root, r.Level, level)
		}
	}
	return nil
}
