package perfguard

import (
	"cmp"
	"slices"
)

// History records how one spout's roots have ended, in a form that a checkpoint can hold. Get it from
// [Source.History], and give it to [Source.Resume] after a restart. Checkpoints store the names of its fields.
type History struct {
	// Last is the latest settled epoch. Recent holds a tally for each epoch up to Last, and Older holds the sum
	// of all earlier epochs.
	Last   uint64
	Recent []Tally
	Older  Tally
	// Forfeit is the work, in roots, that was done in those epochs, but whose results never reached the sink.
	Forfeit float64 `cbor:",omitempty"`
	// Use is what the roots are known to have done to keyed state.
	Use Use `cbor:",omitempty"`
	// InterruptedAt is the latest epoch after which a restart has lost an unknown number of roots, or 0.
	InterruptedAt uint64 `cbor:",omitempty"`
}

// Span is the epochs from First through Last. The zero Span has none.
type Span struct{ First, Last uint64 }

// Cover returns the shortest span that includes both spans.
func (s Span) Cover(other Span) Span {
	if s == (Span{}) || other == (Span{}) {
		return cmp.Or(s, other)
	}
	return Span{First: min(s.First, other.First), Last: max(s.Last, other.Last)}
}

// keptApart is how many epochs a History tells apart.
const keptApart = 256

// Until extends the history with empty epochs through last, which must not be before h.Last. The result keeps
// the latest 256 epochs in Recent, and adds the others to Older.
func (h History) Until(last uint64) History {
	all := slices.Concat(h.Recent, make([]Tally, min(last-h.Last, keptApart)))
	split := max(0, len(all)-keptApart)
	for _, t := range all[:split] {
		h.Older = h.Older.Plus(t)
	}
	h.Last, h.Recent = last, slices.Clone(all[split:])
	return h
}

// Level returns the fraction of all the history's work that has reached the sink.
func (h History) Level() float64 {
	t := h.track()
	return t.delivered().Bound()
}

func (h History) track() track {
	return track{last: h.Last, recent: slices.Clone(h.Recent), older: h.Older, forfeit: h.Forfeit, use: h.Use, interruptedAt: h.InterruptedAt}
}

// Without returns the history with the roots of the lost epochs at level 0. Use it when the results that were
// built on those epochs are gone. If the span reaches back into Older, all of Older counts as lost.
func (h History) Without(lost Span) History {
	first := h.Last + 1 - uint64(len(h.Recent))
	if lost.Last > 0 && lost.First < first {
		h.Older = h.Older.scaled(0)
	}
	h.Recent = slices.Clone(h.Recent)
	for epoch := max(first, lost.First); epoch <= min(h.Last, lost.Last); epoch++ {
		h.Recent[epoch-first] = h.Recent[epoch-first].scaled(0)
	}
	return h
}

// Interrupted returns the history with an unknown number of roots lost at its end. That loss does not count
// while the spout's roots are known only to read keyed state, which later roots may still prove or disprove.
func (h History) Interrupted() History {
	h.InterruptedAt = max(h.Last, 1)
	return h
}
