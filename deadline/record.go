package deadline

import "time"

const (
	// seasoning is how many calls it takes for the longest of them to say much about the next.
	seasoning = 100
	// A call is remembered for between one and two generations of samples.
	generation = 1000
)

// record is what is remembered of a bolt for longer than a [window] lasts, because only rare calls show it.
type record struct {
	samples           uint64
	current, previous peaks
	// filled counts the calls that ended with their budget at level 1. They are not among the samples, since their
	// times tell only what they were given.
	filled uint64
	// anytime is set if those were most of the first calls, and fellShort once a call has reported a lower level.
	anytime, fellShort bool
}

// peaks holds the extremes of one generation.
type peaks struct {
	// These are the longest times of any elastic call, scaled to level 1, and of one that ran to its end.
	scaled, whole time.Duration
	// loss is the most level that a call has lost of its own accord, and not to its budget.
	loss float64
}

// add takes in a call. unforced says that a level under 1 was not due to its budget.
func (r *record) add(s *Sample, unforced bool) {
	r.fellShort = r.fellShort || s.Level < 1
	if s.Elastic && s.filledBudget() {
		r.filled++
		r.anytime = r.anytime || (r.filled > r.samples && r.samples < seasoning)
		return
	}
	if r.samples%generation == 0 {
		r.current, r.previous = peaks{}, r.current
	}
	r.samples++
	if unforced {
		r.current.loss = max(r.current.loss, 1-s.Level)
	}
	if s.Elastic {
		r.current.scaled = max(r.current.scaled, s.needed())
	}
	if s.Elastic && s.Level == 1 {
		r.current.whole = max(r.current.whole, s.Elapsed)
	}
}

func (r *record) loss() float64 { return max(r.current.loss, r.previous.loss) }

// fallsBack reports whether the bolt has stopped at its budget, and has never lost any level.
func (r *record) fallsBack() bool { return r.filled > 0 && !r.fellShort }

// describe sets the fields of a lease that come from the record.
func (r *record) describe(l *Lease) {
	l.Longest = plausible(max(r.current.scaled, r.previous.scaled), max(r.current.whole, r.previous.whole))
	l.Seasoned, l.FallsBack, l.Anytime = l.Longest > 0 && r.samples >= seasoning, r.fallsBack(), r.fallsBack() && r.anytime
}

// plausible bounds an estimate of a call's time by a time that is known. A call that waits in vain reports the same
// level however long its budget is, so estimates and budgets would otherwise raise each other without end.
func plausible(estimate, known time.Duration) time.Duration {
	return min(estimate, max(wideHeadroom*min(known, maxLength), maxSpare))
}
