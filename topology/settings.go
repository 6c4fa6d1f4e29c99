package topology

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
)

// Setting applies to a whole topology.
type Setting struct{ apply func(*spec.Spec) }

// Workers spreads the tasks over n supervisors. The default is 2.
func Workers(n int) Setting { return Setting{func(s *spec.Spec) { s.Workers = n }} }

// EpochLength sets how often spouts end an epoch and start the next. The default is a second.
func EpochLength(d time.Duration) Setting { return Setting{func(s *spec.Spec) { s.Epoch = d }} }

// BudgetRule says how a deadline is split into the budgets of bolts.
type BudgetRule string

const (
	// Forking gives a bolt the remaining time, multiplied by its length and divided by its delay: the time from
	// its start to the end of the topology.
	Forking BudgetRule = "forking"
	// Static gives every bolt the deadline divided by the number of bolts on the longest path.
	Static BudgetRule = "static"
)

// Budgets sets how deadlines are split. The default is [Forking].
func Budgets(rule BudgetRule) Setting {
	return Setting{func(s *spec.Spec) { s.Budgets = deadline.Rule(rule) }}
}

// TimingMode says how bolts learn their budgets from the deadline bolt.
type TimingMode string

const (
	// Leased bolts hold a lease that is valid for all tuples until it is replaced.
	Leased TimingMode = "leased"
	// PerTuple bolts ask about every tuple, and wait for the answer.
	PerTuple TimingMode = "per-tuple"
)

// Timing sets how bolts learn their budgets. The default is [Leased].
func Timing(mode TimingMode) Setting {
	return Setting{func(s *spec.Spec) { s.Timing = deadline.Timing(mode) }}
}
