package perfguard

// Damage is a loss of work that has no root, such as an aggregate whose bolt failed. No ledger shows it, so it
// travels with the marker that ends its epoch, and lowers the level of the results that are built on it. The
// zero value is no damage.
type Damage struct {
	// From is the first epoch that the lost work covered. The last is the epoch that the marker ends.
	From uint64
	// Loss is the fraction by which the level of those epochs is lowered.
	Loss float64
	// Lasting is set once the loss is part of some bolt's state. Until then it affects only the results of the
	// marker's own epoch.
	Lasting bool
}

// Beside combines the damage of two parallel paths. The larger loss counts.
func (d Damage) Beside(other Damage) Damage { return d.with(other, max(d.Loss, other.Loss)) }

// Then combines the damage of two consecutive stretches of one path. Their levels multiply.
func (d Damage) Then(other Damage) Damage { return d.with(other, 1-(1-d.Loss)*(1-other.Loss)) }

func (d Damage) with(other Damage, loss float64) Damage {
	switch {
	case other.Loss == 0:
		return d
	case d.Loss == 0:
		return other
	}
	return Damage{From: min(d.From, other.From), Loss: loss, Lasting: d.Lasting || other.Lasting}
}

// passing returns d, or no damage if d is lasting.
func (d Damage) passing() Damage {
	if d.Lasting {
		return Damage{}
	}
	return d
}

// to returns the tally of an epoch after the damage.
func (d Damage) to(t Tally, epoch uint64) Tally {
	if d.Loss == 0 || epoch < d.From {
		return t
	}
	return t.scaled(1 - d.Loss)
}
