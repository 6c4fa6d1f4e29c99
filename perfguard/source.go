package perfguard

// Use says what one spout's roots have done to the keyed state on their way to a sink. It is stored.
type Use uint8

const (
	// Reaches is set once a bolt whose results recall its state has confirmed a root.
	Reaches Use = 1 << iota
	// Feeds is set once a root has written to such a bolt's state, even if that was undone.
	Feeds
	// Changes is set once a root has written to any keyed state.
	Changes
)

// onlyReads reports whether the roots are known to be lookups, whose loss damages no state.
func (u Use) onlyReads() bool { return u == Reaches }

// Source is a spout upstream of a [Store].
type Source struct {
	Guarantee float64
	// Recalled is set if a bolt whose results recall its state lies between the spout and the store.
	Recalled bool
	// Rereadable is set if the spout waits and can resume, so that its results are never to be lost.
	Rereadable bool
	// Short is set by [Store.Take] if the spout's roots have made a result miss the guarantee.
	Short bool
	track
	// present is the latest epoch's tally without its gap.
	present Tally
}

// Report is how one spout's roots of an epoch have ended.
type Report struct {
	Roots Tally
	// Gap holds records that the source has lost for good. They count against aggregates, and not against
	// the results of single roots, since withholding those would only lose more.
	Gap Tally
}

// Plus returns the report of both sets of roots.
func (r Report) Plus(other Report) Report {
	return Report{Roots: r.Roots.Plus(other.Roots), Gap: r.Gap.Plus(other.Gap)}
}

// Settle adds the spout's next epoch, and what its roots are known to do to state.
func (s *Source) Settle(epoch uint64, r Report, damage Damage, use Use) {
	s.settle(epoch, r.Roots.Plus(r.Gap), damage)
	s.present, s.use = damage.to(r.Roots, epoch), s.use|use
}

// History returns the settled epochs in a form that can be stored.
func (s *Source) History() History {
	h := History{Last: s.last, Recent: s.recent, Older: s.older, Forfeit: s.forfeit, Use: s.use, InterruptedAt: s.interruptedAt}
	return h.Until(s.last)
}

// Resume replaces the settled epochs with those of a stored history.
func (s *Source) Resume(h History) { s.track = h.track() }

// feedsState reports whether recalled state may lack the spout's missed roots. That holds until
// its roots have been seen to only read.
func (s *Source) feedsState() bool { return s.Recalled && s.use&(Reaches|Feeds) != Reaches }
