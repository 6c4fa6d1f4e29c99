package deadline

// Rule says how a deadline is split into budgets.
type Rule string

const (
	// Forking gives a bolt the part of the remaining time that its length is of its delay.
	Forking Rule = "forking"
	// Static gives every bolt the deadline divided by the number of bolts on the longest path.
	Static Rule = "static"
)

// Timing says how pairs learn their budgets from the deadline bolt.
type Timing string

const (
	// Leased pairs hold a [Lease] that is valid for all tuples until it is replaced.
	Leased Timing = "leased"
	// PerTuple pairs ask about every tuple and wait for the answer.
	PerTuple Timing = "per-tuple"
)
