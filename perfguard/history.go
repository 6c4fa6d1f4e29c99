package perfguard

import (
	"cmp"
	"slices"
)

// History is a [Track] in a form that can be stored. The names of its fields are stored too.
type History struct {
	// Recent holds the epochs up to Last one by one, and Older the sum of those before.
	Last   uint64
	Recent []Tally
	Older  Tally
	// Forfeit is the work in those epochs whose results never reached the sink.
	Forfeit float64 `cbor:",omitempty"`
	Use     Use     `cbor:",omitempty"`
	// InterruptedAt is the latest epoch after which a restart has lost an unknown number of roots, or 0.
	InterruptedAt uint64 `cbor:",omitempty"`
}

// Span is the epochs from First through Last. The zero Span has none.
type Span struct{ First, Last uint64 }

// Cover returns the shortest span that holds both.
func (s Span) Cover(other Span) Span {
	if s == (Span{}) || other == (Span{}) {
		return cmp.Or(s, other)
	}
	return Span{First: min(s.First, other.First), Last: max(s.Last, other.Last)}
}

// keptApart is how many epochs a History tells apart.
const keptApart = 256

// Until returns the history as of an epoch that is no earlier than its last, with no roots since.
func (h History) Until(last uint64) History {
	all := slices.Concat(h.Recent, make([]Tally, min(last-h.Last, keptApart)))
	split := max(0, len(all)-keptApart)
	for _, t := range all[:split] {
		h.Older = h.Older.Plus(t)
	}
	h.Last, h.Recent = last, slices.Clone(all[split:])
	return h
}

// Level returns the share of all the history's work that has reached the sink.
func (h History) Level() float64 {
	t := h.track()
	return t.delivered().Bound()
}

func (h History) track() track {
	return track{last: h.Last, recent: slices.Clone(h.Recent), older: h.Older, forfeit: h.Forfeit, use: h.Use, interruptedAt: h.InterruptedAt}
}

// Without returns the history with the roots of some epochs at level 0, for when what was built on
// them is gone. If they reach back into the older ones, that goes for all of those.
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

// Interrupted returns the history with an unknown number of roots lost at its end. They do not count
// while the spout is known to only read, which its later roots may yet show or disprove.
func (h History) Interrupted() History {
	h.InterruptedAt = max(h.Last, 1)
	return h
}
