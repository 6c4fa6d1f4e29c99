package perfguard

import "slices"

// Damage is a loss of work that has no root, such as an aggregate whose bolt failed. No ledger
// shows it, so it travels with the mark that ends its epoch and lowers what is built on it. The
// zero value is no damage.
type Damage struct {
	// From is the first epoch that the work spoke for. The last is the mark's own.
	From uint64
	// Loss is the fraction by which the level of those epochs is lowered.
	Loss float64
	// Lasting is set once the loss is part of some bolt's state. Until then it affects only the
	// results of the mark's own epoch.
	Lasting bool
}

// Beside returns the damage of two paths that meet: that of the weaker.
func (d Damage) Beside(other Damage) Damage { return d.with(other, max(d.Loss, other.Loss)) }

// Then returns the damage of two stretches of one path: their levels multiply.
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

// Result is a tuple in the shadow store.
type Result[T any] struct {
	Value T
	// From is the first epoch that it speaks for. The last is the one that it is held under.
	From uint64
	// Level is its own on the way in, and includes that of its epochs on the way out.
	Level float64
}

// remembered is how many settled epochs a Store tells apart. Older ones are kept as one sum.
const remembered = 4096

// Store is the shadow store. It holds results until their epochs are settled, and then says what
// level each has. Its zero value is ready.
type Store[T any] struct {
	held  map[uint64][]Result[T]
	count int

	last    uint64  // the latest settled epoch
	recent  []Tally // the epochs up to last, after lasting damage
	older   Tally
	damage  Damage // of epoch last
	asked   uint64 // the From whose level is in answer, or 0
	answer  float64
	settled []Result[T] // of epoch last, and not yet taken
}

// Hold keeps a result of the given epoch, which must not be settled yet.
func (s *Store[T]) Hold(epoch uint64, r Result[T]) {
	if s.held == nil {
		s.held = map[uint64][]Result[T]{}
	}
	s.held[epoch] = append(s.held[epoch], r)
	s.count++
}

// Len returns how many results have been held and not taken.
func (s *Store[T]) Len() int { return s.count }

// Settle records that all roots of an epoch have their outcomes and all its results are here.
// Epochs are settled in order, each after the results of the one before have been taken. If the
// first is not epoch 1, what speaks for earlier ones has level 0.
func (s *Store[T]) Settle(epoch uint64, roots Tally, damage Damage) {
	if s.last == 0 && epoch > 1 {
		s.older.Uncounted = true
	}
	if len(s.recent) == 2*remembered {
		for _, t := range s.recent[:remembered] {
			s.older = s.older.Plus(t)
		}
		s.recent = slices.Delete(s.recent, 0, remembered)
	}
	s.last, s.recent = epoch, append(s.recent, roots)
	s.damage, s.asked = damage, 0
	if damage.Lasting {
		for i := range s.recent {
			s.recent[i] = s.damaged(s.recent[i], s.first()+uint64(i))
		}
		s.older = s.damaged(s.older, s.first()-1)
	}
	s.settled = s.held[epoch]
	delete(s.held, epoch)
}

// first returns the epoch of recent[0].
func (s *Store[T]) first() uint64 { return s.last + 1 - uint64(len(s.recent)) }

func (s *Store[T]) damaged(t Tally, epoch uint64) Tally {
	if s.damage.Loss == 0 || epoch < s.damage.From {
		return t
	}
	return t.scaled(1 - s.damage.Loss)
}

// Level returns the mean level of the roots from the given epoch to the latest settled one.
func (s *Store[T]) Level(from uint64) float64 {
	if s.asked == from {
		return s.answer
	}
	var sum Tally
	add := func(t Tally, epoch uint64) {
		if !s.damage.Lasting {
			t = s.damaged(t, epoch)
		}
		sum = sum.Plus(t)
	}
	for i := max(from, s.first()); i <= s.last; i++ {
		add(s.recent[i-s.first()], i)
	}
	switch {
	case from >= s.first():
	case from <= 1:
		add(s.older, s.first()-1)
	default:
		// Only some of the older epochs count. At worst, they are the ones that fell short.
		short := s.damaged(s.older, s.first()-1).Shortfall
		sum = sum.Plus(Tally{Roots: uint64(short), Shortfall: short, Uncounted: s.older.Uncounted})
	}
	switch s.asked = from; {
	case sum.Uncounted:
		s.answer = 0
	case sum.Roots == 0:
		s.answer = 1 - s.damage.Loss
	default:
		s.answer = sum.Level()
	}
	return s.answer
}

// Take removes the results of the latest settled epoch, and returns them with their full levels.
func (s *Store[T]) Take() []Result[T] {
	results := s.settled
	s.settled, s.count = nil, s.count-len(results)
	for i := range results {
		results[i].Level *= s.Level(results[i].From)
	}
	return results
}

// Meets reports whether a mean level is good enough to release. It allows for the rounding of the
// sum, so that 95 complete roots in 100 meet a guarantee of 0.95.
func Meets(level, guarantee float64) bool { return level >= guarantee-1e-10 }
