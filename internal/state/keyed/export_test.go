package keyed

// LengthenRounds has a round take several cuts even in a table of a few entries.
func (s *Store) LengthenRounds() { s.least = leastRange{entries: 1, bytes: 1} }
