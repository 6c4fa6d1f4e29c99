package perfguard

// Tally sums the levels of some roots. It stores their shortfall, and not their sum, so that a million complete
// roots have a level of exactly 1. The zero Tally is ready to use. Checkpoints store the names of its fields.
type Tally struct {
	// Roots is the number of roots, and Shortfall is the sum over them of 1 minus the level.
	Roots     uint64  `json:"roots"`
	Shortfall float64 `json:"shortfall"`
	// Uncounted is set when an unknown number of further roots were lost with their spout.
	Uncounted bool `json:"uncounted,omitempty"`
	// Stragglers counts the tuples that came too late for their windows, and that no bolt read.
	Stragglers uint64 `json:"stragglers,omitempty"`
}

// Add counts roots that ended at the given level.
func (t *Tally) Add(level float64, roots uint64) {
	t.Roots += roots
	t.Shortfall += float64(roots) * (1 - level)
}

// Plus returns the sum of two tallies.
func (t Tally) Plus(other Tally) Tally {
	return Tally{
		Roots: t.Roots + other.Roots, Shortfall: t.Shortfall + other.Shortfall,
		Uncounted: t.Uncounted || other.Uncounted, Stragglers: t.Stragglers + other.Stragglers,
	}
}

// Level returns the mean level of the roots that were counted, or 1 if there are none. Each straggler costs as
// much as a missed root.
func (t Tally) Level() float64 {
	if t.Roots == 0 {
		return 1
	}
	return max(0, 1-(t.Shortfall+float64(t.Stragglers))/float64(t.Roots))
}

// Bound returns a lower bound on the level of all the roots. That is [Tally.Level], or 0 if some roots were not
// counted.
func (t Tally) Bound() float64 {
	if t.Uncounted {
		return 0
	}
	return t.Level()
}

// done returns the sum of the roots' levels.
func (t Tally) done() float64 { return max(0, float64(t.Roots)-t.Shortfall) }

// scaled returns the tally with every root's level multiplied by factor.
func (t Tally) scaled(factor float64) Tally {
	t.Shortfall += t.done() * (1 - factor)
	return t
}
