package partition

// Count says how many records lie before a position. A replacement that resumes there counts those since its
// checkpoint as missing, so it must cover every record of a notice, though that may take only one ordinal.
type Count struct {
	Records uint64
	// Uncounted is what Records was just after the latest loss of unknown size, or 0 if there has been none.
	Uncounted uint64
}

// losses is what turns an ordinal into a [Count].
type losses struct {
	// surplus counts the records that have no ordinal of their own.
	surplus, uncounted uint64
}

// add takes in the notice with an ordinal.
func (l *losses) add(ordinal uint64, n *Notice) {
	switch {
	case n.Records > 0:
		l.surplus += uint64(n.Records) - uint64(n.Ordinals())
	case n.Records < 0:
		l.uncounted = ordinal + 1 + l.surplus
	}
}

// Through returns the count that follows the span's first n tuples.
func (s *Span) Through(n int) Count {
	return Count{Records: s.First + uint64(n) + s.losses.surplus, Uncounted: s.losses.uncounted}
}

// Passed returns how many records have been passed.
func (t *Table) Passed() uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.passed
}
