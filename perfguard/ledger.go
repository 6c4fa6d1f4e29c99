package perfguard

// Ledger counts roots by outcome. It always balances: Emitted is the sum of the eight outcomes and
// of the roots in flight.
type Ledger struct {
	Emitted  uint64 `json:"emitted"`
	Complete uint64 `json:"complete"`
	Partial  uint64 `json:"partial"`
	Late     uint64 `json:"late"`
	Rejected uint64 `json:"rejected"`
	Expired  uint64 `json:"expired"`
	Shed     uint64 `json:"shed"`
	Failed   uint64 `json:"failed"`
	Lost     uint64 `json:"lost"`
}

func (l *Ledger) line(o Outcome) *uint64 {
	switch o {
	case Complete:
		return &l.Complete
	case Partial:
		return &l.Partial
	case Late:
		return &l.Late
	case Rejected:
		return &l.Rejected
	case Expired:
		return &l.Expired
	case Shed:
		return &l.Shed
	case Failed:
		return &l.Failed
	default:
		return &l.Lost
	}
}

// Add counts roots that ended in o.
func (l *Ledger) Add(o Outcome, roots uint64) { *l.line(o) += roots }

// Count returns how many roots ended in o.
func (l Ledger) Count(o Outcome) uint64 { return *l.line(o) }

// Settled returns how many roots have an outcome.
func (l Ledger) Settled() uint64 {
	return l.Complete + l.Partial + l.Late + l.Rejected + l.Expired + l.Shed + l.Failed + l.Lost
}

// InFlight returns how many roots have no outcome yet.
func (l Ledger) InFlight() uint64 { return l.Emitted - l.Settled() }

// Plus returns the sum of two ledgers.
func (l Ledger) Plus(other Ledger) Ledger {
	l.Emitted += other.Emitted
	for o := Complete; o <= Lost; o++ {
		l.Add(o, other.Count(o))
	}
	return l
}

// Tally sums the levels of some roots. It keeps what they fell short by, so that a million
// complete roots have a level of exactly 1.
type Tally struct {
	Roots     uint64  `json:"roots"`
	Shortfall float64 `json:"shortfall"`
	// Uncounted is set when an unknown number of further roots were lost with their spout.
	Uncounted bool `json:"uncounted,omitempty"`
}

// Add counts roots that ended at the given level.
func (t *Tally) Add(level float64, roots uint64) {
	t.Roots += roots
	t.Shortfall += float64(roots) * (1 - level)
}

// Plus returns the tally of both sets of roots.
func (t Tally) Plus(other Tally) Tally {
	return Tally{Roots: t.Roots + other.Roots, Shortfall: t.Shortfall + other.Shortfall, Uncounted: t.Uncounted || other.Uncounted}
}

// Level returns the mean level of the roots that were counted, or 1 if there are none.
func (t Tally) Level() float64 {
	if t.Roots == 0 {
		return 1
	}
	return max(0, 1-t.Shortfall/float64(t.Roots))
}

// scaled returns the tally with every root's level multiplied by factor.
func (t Tally) scaled(factor float64) Tally {
	t.Shortfall += (float64(t.Roots) - t.Shortfall) * (1 - factor)
	return t
}
