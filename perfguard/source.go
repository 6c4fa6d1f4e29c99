package perfguard

// Use is a set of flags that says what one spout's roots have done to keyed state on their way to a sink. It is
// 0 if nothing is known. Checkpoints store its values.
type Use uint8

const (
	// Reaches is set once a root has been confirmed by a bolt that computes its results from keyed state.
	Reaches Use = 1 << iota
	// Feeds is set once a root has written to such a bolt's state, even if that was undone.
	Feeds
	// Changes is set once a root has written to any keyed state.
	Changes
)

// onlyReads reports whether the roots are known to be lookups, whose loss damages no state.
func (u Use) onlyReads() bool { return u == Reaches }

// Source is a spout upstream of a [Store]. It records how the spout's roots have ended, epoch by epoch.
type Source struct {
	// Guarantee is the least level that the spout's roots must reach for a result to be released.
	Guarantee float64
	// Recalled is set if a bolt between the spout and the store computes its results from keyed state.
	Recalled bool
	// Rereadable is set if the spout waits and can resume, so that its results must never be lost.
	Rereadable bool
	// Short is set by [Store.Take] if the spout's roots have made a result miss the guarantee.
	Short bool
	track
	// present is the latest epoch's tally without its gap.
	present Tally
}

// Report says how one spout's roots of one epoch have ended.
type Report struct {
	// Roots holds the levels of the epoch's roots.
	Roots Tally
	// Gap holds records that the source has lost for good. They count against aggregates. They do not count
	// against the results of single roots, since withholding those would only lose more.
	Gap Tally
}

// Plus returns the sum of two reports.
func (r Report) Plus(other Report) Report {
	return Report{Roots: r.Roots.Plus(other.Roots), Gap: r.Gap.Plus(other.Gap)}
}

// Settle records the spout's next epoch, once all its roots have ended. damage is the loss of work without a
// root upstream of the store, and use is what the roots are known to do to keyed state. Both may be zero.
//
// Epochs count from 1, and must be settled in order, with none left out. If the first epoch is later than 1 and
// no history was resumed, the earlier epochs count as a loss of unknown size.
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
