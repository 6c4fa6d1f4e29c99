package perfguard

import "slices"

// remembered is how many settled epochs a track tells apart. Older ones are kept as one sum.
const remembered = 4096

// track records how one spout's roots have ended, epoch by epoch, as far as one sink is concerned.
// Its zero value is ready.
type track struct {
	last   uint64  // the latest settled epoch
	recent []Tally // the epochs up to last, after lasting damage
	older  Tally
	damage Damage // of epoch last
	// forfeit is the work that the tallies count as done, but whose results never reached the sink.
	forfeit float64
	use     Use
	// interruptedAt is described at [History].
	interruptedAt uint64
	// sums caches since until the next change.
	sums map[uint64]Tally
}

// settle adds the next epoch. If the first is not epoch 1, the earlier ones are unknown.
func (t *track) settle(epoch uint64, roots Tally, damage Damage) {
	if t.last == 0 && epoch > 1 {
		t.older.Uncounted = true
	}
	if len(t.recent) == 2*remembered {
		for _, old := range t.recent[:remembered] {
			t.older = t.older.Plus(old)
		}
		t.recent = slices.Delete(t.recent, 0, remembered)
	}
	t.last, t.recent = epoch, append(t.recent, roots)
	switch {
	case damage.Lasting:
		for i := range t.recent {
			t.recent[i] = damage.to(t.recent[i], t.first()+uint64(i))
		}
		t.older = damage.to(t.older, t.first()-1)
	case damage.Loss > 0:
		t.forfeitFrom(damage.From, damage.Loss)
	}
	t.damage = damage
	clear(t.sums)
}

// first returns the epoch of recent[0].
func (t *track) first() uint64 { return t.last + 1 - uint64(len(t.recent)) }

// since returns the tally from the given epoch through the latest, as the latest epoch's results see it.
func (t *track) since(from uint64) Tally {
	sum, cached := t.sums[from]
	if !cached {
		if t.sums == nil {
			t.sums = map[uint64]Tally{}
		}
		sum = t.sum(from, t.damage.passing())
		t.sums[from] = sum
	}
	return sum
}

func (t *track) sum(from uint64, damage Damage) (sum Tally) {
	sum.Uncounted = t.interruptedAt >= max(from, 1) && !t.use.onlyReads()
	for epoch := max(from, t.first()); epoch <= t.last; epoch++ {
		sum = sum.Plus(damage.to(t.recent[epoch-t.first()], epoch))
	}
	older := damage.to(t.older, t.first()-1)
	switch {
	case from >= t.first():
		return sum
	case from <= 1:
		return sum.Plus(older)
	}
	// Only some of the older epochs count. At worst, they are the ones that fell short.
	return sum.Plus(Tally{Roots: uint64(older.Shortfall), Shortfall: older.Shortfall, Uncounted: older.Uncounted})
}

// forfeitFrom gives up a fraction of the work since an epoch. Spans that overlap count twice, which understates.
func (t *track) forfeitFrom(from uint64, fraction float64) {
	if from < t.first() {
		from = 1
	}
	t.forfeit = min(t.forfeit+fraction*t.sum(from, Damage{}).done(), t.sum(1, Damage{}).done())
}

// delivered returns the tally of all epochs, with forfeited work as not done.
func (t *track) delivered() Tally {
	all := t.sum(1, Damage{})
	all.Shortfall += t.forfeit
	return all
}
