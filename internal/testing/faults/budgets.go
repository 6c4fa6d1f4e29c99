package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"
)

// Heed is how a stage's bolts watch their budget. The zero value is not at all.
type Heed string

// The ways to watch a budget.
const (
	ByExpired Heed = "polls Expired"
	ByEnough  Heed = "polls Enough"
	ByContext Heed = "watches BudgetContext"
)

// A bolt that heeds its budget has this much work that it can cut short, in steps.
const (
	refiningSteps = 4
	refiningStep  = ms / 2
)

// drawHeeds has some stages watch their budgets. A bolt cannot leave slack for a loss that it has not yet seen, so
// none does before a stage that may lose level.
func (s *Scenario) drawHeeds() {
	d := dice{rand.New(rand.NewPCG(s.Seed, 0xb0d6e7))}
	for _, p := range s.Job.Pipelines {
		for i, stage := range slices.Backward(p.Stages) {
			if stage.Partial || !slices.Contains([]Shape{Single, Race, Join, Nested, Tapped}, stage.Shape) {
				break
			}
			p.Stages[i].Heeds = pick(d, "", "", "", ByExpired, ByEnough, ByContext)
		}
	}
}

// budgeted is a call of any bolt.
type budgeted interface {
	Expired() bool
	Enough(done float64) bool
	Budget() time.Duration
	BudgetContext() context.Context
	Achieved(level float64)
}

// refine works until the call's budget ends. The oracle excuses no root for it: a waiting spout's root that is
// rejected for stopping is a loss, and a budget context that ends early is unsound.
func (o *outside) refine(c budgeted, how Heed) {
	done := 0
	for ; done < refiningSteps && !o.stops(c, how, float64(done)/refiningSteps); done++ {
		time.Sleep(refiningStep)
	}
	c.Achieved(float64(done) / refiningSteps)
}

func (o *outside) stops(c budgeted, how Heed, done float64) bool {
	switch how {
	case ByExpired:
		return c.Expired()
	case ByEnough:
		return c.Enough(done)
	}
	// The topology's clock may be corrected meanwhile, by no more than a round trip.
	const clockError = 100 * ms
	ctx := c.BudgetContext()
	if left := c.Budget(); errors.Is(ctx.Err(), context.DeadlineExceeded) && left > clockError {
		o.wrong("a budget context ended with %v of the budget left", left)
	}
	return ctx.Err() != nil
}
