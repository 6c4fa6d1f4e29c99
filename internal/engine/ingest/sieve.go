package ingest

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
)

const (
	// surplus is how many records an overloaded feed is given for each root that ends, so that it never runs dry.
	surplus = 1.5
	// longRun is how many records a sieve lets through in a row once it opens again, so that they form a batch.
	longRun = 512
)

// Outlook is what a feed expects to do with the records that come next. The zero Outlook sheds only those that are
// past their deadline.
type Outlook struct {
	prospect
	// rate is how many roots end in a nanosecond, and window how many may be in flight. Both are 0 unless the
	// feed is overloaded.
	rate   float64
	window int
}

// Outlook returns what a [Sieve] goes by.
func (f *Feed[T]) Outlook() Outlook {
	w := &f.window
	o := Outlook{prospect: w.prospect()}
	if o.load == overloaded {
		o.rate, o.window = w.rate, w.size
	}
	return o
}

// Sieve picks the records of a live source that are shed before they become tuples, which costs next to nothing. It
// sheds a record that the feed would shed for its age, and under overload all but a surplus of what the feed admits.
//
// A spout that skipped only what is too old would stay at that edge, and its records would cross it on their way to
// the feed. So one that drifts over the edge skips on until its records have half of their patience left. One that was
// only held up for a moment does not, and neither does a record with a wrong time make it.
type Sieve struct {
	source  *spec.Source
	outlook Outlook
	now     deadline.Instant
	// patience is how old a record with the time limit within may be.
	within, patience time.Duration

	// newest is the latest arrival of a record that was young enough, and lags is set if that had used up half of its
	// patience. behindAt is when the spout was last seen to drift over the edge.
	newest, behindAt deadline.Instant
	lags             bool
	// quota is how many more records an overloaded feed can use. shut is set from when none is left until a run is.
	quota float64
	shut  bool
}

// NewSieve returns the sieve of a live source.
func NewSieve(source *spec.Source) Sieve {
	return Sieve{source: source, newest: -deadline.Never, behindAt: -deadline.Never}
}

// Look brings the sieve up to date.
func (s *Sieve) Look(o Outlook, now deadline.Instant) {
	burst := float64(o.window+longRun) + surplus*o.rate*float64(o.Patience(s.source.LessMargin(s.source.Deadline)))
	if s.outlook.rate == 0 {
		s.quota = burst
	}
	s.quota = min(s.quota+surplus*o.rate*float64(max(now.Sub(s.now), 0)), burst)
	s.shut = s.shut && o.rate > 0 && s.quota < float64(min(longRun, 1+o.window/16))
	s.outlook, s.now, s.within = o, now, 0
}

// Sheds reports whether to shed a record that arrived at a time, with so long until its deadline, or 0 for none.
func (s *Sieve) Sheds(arrived deadline.Instant, within time.Duration) bool {
	if within == 0 {
		return false
	}
	if within != s.within {
		s.within, s.patience = within, s.outlook.Patience(s.source.LessMargin(within))
	}
	age := s.now.Sub(arrived)
	lags := age > s.patience/2
	switch {
	case age > s.patience:
		if s.lags && arrived >= s.newest {
			s.behindAt = s.now
		}
		return true
	case lags && arrived < s.behindAt:
		return true
	case arrived >= s.newest:
		s.newest, s.lags = arrived, lags
	}
	// A record with more time than the others may outlast the overload.
	return s.shut && within <= s.source.Deadline
}

// Lags reports whether the newest record that was young enough had used up half of its patience.
func (s *Sieve) Lags() bool { return s.lags }

// Shut reports whether the feed has as many records as it can use for now.
func (s *Sieve) Shut() bool { return s.shut }

// Passed records that a record has become a tuple.
func (s *Sieve) Passed() {
	if s.outlook.rate > 0 {
		s.quota = max(s.quota-1, 0)
		s.shut = s.shut || s.quota == 0
	}
}
