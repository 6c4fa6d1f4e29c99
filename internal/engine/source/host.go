package source

import (
	"fmt"
	"slices"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/ingest"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
)

// host is a source as its [ingest.Feed] sees it.
type host[T any] source[T]

func (h *host[T]) Room() int                { return h.roots.Room() }
func (h *host[T]) Blocked(urgent bool) bool { return h.Port.Blocked(urgent) }

func (h *host[T]) Advance(past partition.Count, name string, next wire.Position) {
	if past.Uncounted > 0 {
		past.Uncounted += h.bookmark.before
	}
	h.Env.Peers.Advance(h.ID, h.bookmark.before+past.Records, past.Uncounted, name, next)
}

// Admit makes as many cohorts as it takes to set the traced roots, and the requests, apart.
func (h *host[T]) Admit(a *ingest.Arrival, epoch, id uint64, values []T) {
	for ordinal := a.First; len(values) > 0; {
		most := len(values)
		if h.requests != nil {
			most = 1
		}
		n, sampled := h.tracer.sampler.take(h.Now, most)
		if a.Labels != nil || h.Env.Tracer != nil {
			(*source[T])(h).admitEach(a, ordinal, epoch, id, values[:n], sampled)
		} else {
			(*source[T])(h).admitCohort(a, ordinal, epoch, id, values[:n], watch{traced: sampled, sampled: sampled})
		}
		ordinal, id, values = ordinal+uint64(n), id+uint64(n), values[n:]
	}
}

// admitEach sets apart the roots that are traced for their labels' sake, or for the tracer's. The others stay together.
func (s *source[T]) admitEach(a *ingest.Arrival, ordinal, epoch, id uint64, values []T, sampled bool) {
	admit := func(from, to int, w watch) {
		if from < to {
			s.admitCohort(a, ordinal+uint64(from), epoch, id+uint64(from), values[from:to], w)
		}
	}
	labels, next := a.LabelsOf(ordinal, len(values)), 0
	for i := range values {
		if w := s.follower.watch(a, at(labels, i), sampled); w.traced {
			admit(next, i, watch{})
			admit(i, i+1, w)
			next = i + 1
		}
	}
	admit(next, len(values), watch{})
}

func (s *source[T]) admitCohort(a *ingest.Arrival, ordinal, epoch, id uint64, values []T, w watch) {
	own := s.Component
	c := lineage.Cohort{Origin: id - s.roots.Next(), Epoch: epoch, Priority: a.Priority, Extra: a.Extra, Labels: a.LabelsOf(ordinal, len(values))}
	c.Start(&own.Source, a.At, a.Within, s.Now)
	if w.traced {
		c.Path, c.Sampled = s.firstHop(a, c.Started), w.sampled
		s.follower.begin(s.roots.Next(), c.Path, w)
	}
	if silent := c.SilentAt(); silent < s.earliest {
		s.earliest = silent
		s.InspectAt(silent)
	}
	tickets := s.roots.Admit(&c, values)
	s.Port.TTuples.Add(c.Deadline, s.roots.Floor(), tickets...)
	terms := wire.Terms{
		Deadline: c.Deadline, Limit: c.Limit(), Hard: c.Hard, Level: 1, Origin: c.Origin, Priority: a.Priority,
		Owner: s.ID, Source: own.ID, Trail: wire.Trail{Slowest: own.ID, Path: c.Path},
	}
	if s.requests != nil && !s.admitRequest(ordinal, &wire.Header{Ticket: tickets[0], Terms: terms}, epoch) {
		return
	}
	if a.Fault != nil {
		s.Port.Fail(&wire.Header{Ticket: tickets[0], Terms: terms}, epoch, a.Fault)
		return
	}
	s.out.Pass(&terms, epoch, values, len(values)*a.Extra, tickets...)
}

func (h *host[T]) Shed(a *ingest.Arrival, epoch uint64, values []T) {
	s := (*source[T])(h)
	v := s.shedVerdict(a)
	if s.requests == nil {
		s.shedValues(a, a.First, epoch, values, v)
		return
	}
	for i := range values {
		s.shedValues(a, a.First+uint64(i), epoch, values[i:i+1], s.shedRequest(a.First+uint64(i), v))
	}
}

func (s *source[T]) shedVerdict(a *ingest.Arrival) verdict {
	v := verdict{Verdict: lineage.Shed(s.bottleneck, a.At, a.Within, s.Now)}
	v.Priority, v.Extra = a.Priority, a.Extra
	switch {
	case s.blamer.pausedSince(a.At):
		v.Component, v.Error = s.Component.ID, "the topology was paused"
	case a.Stale:
		v.Component, v.Error = s.Component.ID, "it was emitted after its deadline"
	}
	return v
}

func (s *source[T]) shedValues(a *ingest.Arrival, ordinal, epoch uint64, values []T, v verdict) {
	labels := a.LabelsOf(ordinal, len(values))
	s.countShed(a, epoch, len(values), labels, &v)
	for i := 0; s.roots.KeepValues && i < len(values); i++ {
		s.tell(values[i], at(labels, i).ID, &v)
	}
}

// countShed counts n roots of an arrival that are shed. labels is parallel to a prefix of them.
func (s *source[T]) countShed(a *ingest.Arrival, epoch uint64, n int, labels []trace.Label, v *verdict) {
	s.count(&v.Verdict, epoch, n)
	s.Port.NoteMiss()
	if s.tracer.picksMiss(v.Outcome, s.Now) {
		s.keepTrace(v, a.Within, s.firstHop(a, a.At))
	}
	s.blamer.countMisses(v, n)
	if labels != nil || s.Env.Tracer != nil {
		s.follower.shed(a, labels, n, v, s.firstHop(a, a.At))
	}
}

func (h *host[T]) Notify(a *ingest.Arrival, id uint64) {
	s, n := (*source[T])(h), a.Notice
	if n.Sifted {
		v := s.shedVerdict(a)
		s.accounts.records += uint64(n.Records)
		s.countShed(a, s.feed.Epoch(), int(n.Records), n.Labels, &v)
		return
	}
	if n.Forget {
		s.Env.Peers.Forget(s.ID, n.Partition)
	}
	if n.Records == 0 {
		s.undecoded.recordless++
		return
	}
	cause, epoch := wire.Cause{Outcome: n.Outcome, Component: s.Component.ID, Error: n.Cause.Error()}, s.feed.Epoch()
	missed := s.accounts.missRecords(cause, epoch, n.Records)
	s.blamer.countRecords(cause, n.Records)
	s.follower.turnedAway(n.Labels, cause)
	s.Stats.NoteError(cause.Error)
	s.Port.NoteMiss()
	s.Env.Activity.Note()
	switch sinks := s.Component.Unguarded; {
	case len(sinks) > 0 && n.Outcome == outcome.Failed, slices.ContainsFunc(sinks, (*graph.Component).Aggregated):
		s.HaltForMiss(s.nameRecord(id), cause)
	case len(sinks) > 0: // the records cannot come back, and no result is computed from them
		account := s.accounts.of(epoch)
		account.gap = account.gap.Plus(missed)
	case n.Outcome == outcome.Failed && s.bookmark.before == 0 && s.requests == nil: // no caller may halt a port
		s.undecoded.add(a.First, cause.Error)
		if s.undecoded.records == maxUndecoded {
			s.haltUndecoded()
		}
	}
}

// nameRecord returns a function that says where the root with an id lies in the source. It may run user code.
func (s *source[T]) nameRecord(id uint64) func() string {
	name, offset, found := s.partitions.Find(id)
	locator, _ := s.user.(spout.Locator)
	return func() string {
		if !found {
			return fmt.Sprintf("a record of %q", s.Component.Name)
		}
		place := fmt.Sprintf("offset %d of partition %.200q", offset, name)
		if locator != nil { // after a panic, the offset will do
			_ = guard.Call(func() error { place = locator.Locate(spout.Position{Partition: name, Offset: offset}); return nil })
		}
		return fmt.Sprintf("the record of %q at %s", s.Component.Name, place)
	}
}
