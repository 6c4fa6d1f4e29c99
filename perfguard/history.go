package perfguard

import "slices"

// History is what a [Store] knows of the epochs that it has settled, in a form that can be kept.
type History struct {
	// Recent holds the latest epochs one by one, and Older the sum of those before.
	Recent []Tally
	Older  Tally
}

// keptApart is how many epochs a History tells apart.
const keptApart = 256

// History returns the store's.
func (s *Store[T]) History() History {
	split := max(0, len(s.recent)-keptApart)
	h := History{Recent: slices.Clone(s.recent[split:]), Older: s.older}
	for _, t := range s.recent[:split] {
		h.Older = h.Older.Plus(t)
	}
	return h
}

// Resume makes h the history of an empty store, with last as its latest epoch. A history that ended
// sooner has no roots since.
func (s *Store[T]) Resume(last uint64, h History) {
	*s = Store[T]{last: last, older: h.Older}
	s.recent = slices.Clone(h.Recent[len(h.Recent)-int(min(last, uint64(len(h.Recent)))):])
}

// Level returns the mean level of all the history's roots.
func (h History) Level() float64 {
	sum := h.Older
	for _, t := range h.Recent {
		sum = sum.Plus(t)
	}
	if sum.Uncounted {
		return 0
	}
	return sum.Level()
}

// Forgotten returns the history with all its roots at level 0, for when what was built on them is gone.
func (h History) Forgotten() History {
	h.Older, h.Recent = h.Older.scaled(0), slices.Clone(h.Recent)
	for i := range h.Recent {
		h.Recent[i] = h.Recent[i].scaled(0)
	}
	return h
}

// Interrupted returns the history with an unknown number of roots lost at its end.
func (h History) Interrupted() History {
	if h.Recent = slices.Clone(h.Recent); len(h.Recent) == 0 {
		h.Older.Uncounted = true
	} else {
		h.Recent[len(h.Recent)-1].Uncounted = true
	}
	return h
}
