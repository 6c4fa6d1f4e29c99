package deadline

// Rule says how a deadline is split into budgets.
type Rule string

const (
	// Forking gives a bolt the remaining time, multiplied by its length and divided by its delay. It gives
	// more where that share could cost a root its guarantee.
	Forking Rule = "forking"
	// Static gives every bolt the deadline divided by the number of bolts on the longest path. It is the
	// paper's baseline, and takes no account of lengths or levels.
	Static Rule = "static"
)

// Timing says how workers learn their budgets from the deadline bolt.
type Timing string

const (
	// Leased workers hold a [Lease] for each bolt, which is valid for all tuples until it is replaced.
	Leased Timing = "leased"
	// PerTuple workers ask about every tuple at every bolt, and wait for [Bolt.AnswerTuple].
	PerTuple Timing = "per-tuple"
)
