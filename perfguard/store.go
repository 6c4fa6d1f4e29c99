package perfguard

import (
	"math"
	"slices"
)

// Result is a tuple in the shadow store.
type Result[T any] struct {
	Value T
	// From is the first epoch that the result covers. The last is the epoch that is given to [Store.Hold].
	From uint64
	// Level is the result's own level when it is held. [Store.Take] multiplies it by the level of the epochs
	// that it covers, for the spout whose level is lowest.
	Level float64
	// Rooted is set if the result belongs to one root, and is not an aggregate.
	Rooted bool
	// Rereadable is set if that root's spout is rereadable, as [Source] defines it.
	Rereadable bool
	// Recalls is set if the result was computed from keyed state. It then covers all epochs of the spouts that
	// write to that state.
	Recalls bool
	// Met is set by [Store.Take] if the result meets every spout's guarantee, and so may be released.
	Met bool
}

// Store is the shadow store. It holds results until their epochs are settled, and then says what level each has.
// Set its Sources. Then, for each epoch in order, call [Store.Hold] for each result, [Source.Settle] for each
// source, and [Store.Take].
type Store[T any] struct {
	// Sources holds the spouts upstream of the store.
	Sources []Source
	// Volatile is set if a bolt upstream aggregates outside keyed state. Even a root that only reads keyed state
	// may then contribute to a result.
	Volatile bool
	held     map[uint64][]Result[T]
	count    int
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

// Take removes and returns the results of an epoch, in the order in which they were held, with Level and Met
// set. Call it when every source has settled that epoch, and before any settles the next. The work behind a
// result that misses its guarantee is forfeited, as by [Store.Forfeit].
func (s *Store[T]) Take(epoch uint64) []Result[T] {
	results := s.held[epoch]
	delete(s.held, epoch)
	s.count -= len(results)

	type basis struct {
		from                        uint64
		rooted, rereadable, recalls bool
	}
	for i := range s.Sources {
		s.Sources[i].Short = false
	}
	var latest basis
	var levels []float64
	withheldFrom := uint64(math.MaxUint64)
	for i := range results {
		r := &results[i]
		if b := (basis{r.From, r.Rooted, r.Rereadable, r.Recalls}); b != latest || i == 0 {
			latest, levels = b, s.appendLevels(levels[:0], r)
		}
		own := r.Level
		r.Met = true
		for j, level := range levels {
			r.Level = min(r.Level, own*level)
			if source := &s.Sources[j]; !Meets(own*level, source.Guarantee) {
				r.Met, source.Short = false, true
			}
		}
		if !r.Met {
			withheldFrom = min(withheldFrom, r.From)
		}
	}
	if withheldFrom <= epoch {
		s.Forfeit(withheldFrom)
	}
	return results
}

// appendLevels appends the level of each source's roots in the epochs that a result covers.
func (s *Store[T]) appendLevels(levels []float64, r *Result[T]) []float64 {
	var roots uint64
	for i := range s.Sources {
		source := &s.Sources[i]
		if !s.restsOn(r, source) {
			levels = append(levels, 1)
			continue
		}
		t := source.present
		if !r.Rooted {
			t = source.since(r.From)
		}
		level := t.Bound()
		if r.Recalls && source.feedsState() { // a long, whole past does not excuse a bad epoch
			t = source.since(1)
			level = min(level, t.Bound())
		}
		levels, roots = append(levels, level), roots+t.Roots
	}
	for i := 0; roots == 0 && i < len(levels); i++ { // damage has no roots to show in
		levels[i] *= 1 - s.Sources[i].damage.Loss
	}
	return levels
}

// restsOn reports whether a result may lack a spout's missed roots. A failed request must not cost
// the rows or the total of another spout, to which it would have added nothing.
func (s *Store[T]) restsOn(r *Result[T], source *Source) bool {
	switch {
	case r.Rooted:
		return source.Rereadable || !r.Rereadable || r.Recalls && source.feedsState()
	case r.From > 1 || s.Volatile || !source.use.onlyReads():
		return true
	}
	return !slices.ContainsFunc(s.Sources, func(other Source) bool { return other.use&Feeds != 0 })
}

// Forfeit counts all work from the given epoch on as missing, because results that depend on it have not reached
// the sink. It raises [Store.Missing], and does not lower the level of later results.
func (s *Store[T]) Forfeit(from uint64) {
	for i := range s.Sources {
		s.Sources[i].forfeitFrom(from, 1)
	}
}

// Missing returns the fraction of all work so far that was lost, or is in a withheld result. With several
// spouts, it returns the largest such fraction.
func (s *Store[T]) Missing() (fraction float64) {
	for i := range s.Sources {
		fraction = max(fraction, 1-s.Sources[i].delivered().Bound())
	}
	return fraction
}

// Meets reports whether a mean level is good enough to release. It allows for the rounding of the
// sum, so that 95 complete roots in 100 meet a guarantee of 0.95.
func Meets(level, guarantee float64) bool { return level >= guarantee-1e-10 }
