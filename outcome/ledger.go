package outcome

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

// Add counts roots that ended with the outcome o. It does not change Emitted.
func (l *Ledger) Add(o Outcome, roots uint64) { *l.line(o) += roots }

// Count returns how many roots ended with the outcome o.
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
