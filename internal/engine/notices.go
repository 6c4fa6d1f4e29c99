package engine

import (
	"fmt"
	"slices"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// mostUndecoded is how many of a source's first records may fail in a row before it stops.
const mostUndecoded = 100

// notice is what a spout has said in place of a tuple. It waits in the backlog like one, so that a
// checkpoint holds both its position and its effect, or neither.
type notice struct {
	call.Notice
	cause string
}

// Notify queues a notice, once there is room.
func (in *intake[T]) Notify(n call.Notice) {
	var times []int64
	if in.dating.eventTime != nil {
		times = []int64{noTime}
	}
	a := arrival{first: in.emitted, at: in.t.w.Now(), count: 1, notice: &notice{Notice: n, cause: errorText(n.Cause)}}
	in.parts.addNotice(in.emitted, &n, times, a.at)
	if !in.lockWithRoom() {
		return
	}
	var none T
	in.arrivals.time(a)
	in.arrivals.values.push(none)
	in.emitted++
	in.mu.Unlock()
	in.t.wake()
}

// Annotate sets the note of a partition's next tuples.
func (in *intake[T]) Annotate(partition, note string) {
	in.parts.annotate(partition, note, in.t.w.Now())
}

// heed deals with the notice at the backlog's front.
func (s *source[T]) heed(a *arrival, values []T) {
	n, at := a.notice, s.parts.pass(a.first)
	if n.Records == 0 {
		s.moveFrontier(at, len(values))
	} else {
		s.locate(at, values)
	}
	if n.Forget {
		s.forget(n.Partition)
	}
	if n.Records == 0 {
		s.recordless++
		return
	}
	v := verdict{Cause: wire.Cause{Outcome: n.Outcome, Component: s.c.id, Error: n.cause}}
	roots := uint64(max(n.Records, 0))
	s.stats.NoteError(n.cause)
	s.emitted += roots
	s.count(&v, s.epoch, roots)
	account := s.accountOf(s.epoch)
	if n.Records < 0 {
		s.total.Tally.Uncounted, account.books.Tally.Uncounted = true, true
	}

	switch halts := len(s.c.unguarded) > 0; {
	case n.Outcome == outcome.Failed && halts, halts && slices.ContainsFunc(s.c.unguarded, (*component).aggregated):
		s.haltBeforeLoss(s.nameRecord(at.salt+uint64(at.offset)), v.Cause)
	case halts: // the records cannot come back, and no result is computed from them
		account.gap = account.gap.Plus(perfguard.Tally{Roots: roots, Shortfall: float64(roots), Uncounted: n.Records < 0})
	case n.Outcome == outcome.Failed && s.before == 0 && a.first == s.undecoded+s.recordless:
		if s.undecoded++; s.undecoded == 1 {
			s.firstFault = n.cause
		} else if s.undecoded == mostUndecoded {
			s.haltUndecoded()
		}
	}
}

// haltUndecoded stops a spout whose first records have all failed, since it is most likely reading the wrong format.
func (s *source[T]) haltUndecoded() {
	h := &Halt{Text: fmt.Sprintf("%q has read %s and could decode none; the first: %s\n"+
		"Check its source and its Decode, or give it a DeadLetter handler.", s.c.Name, table.Counted(s.undecoded, "record"), s.firstFault)}
	s.halt(func() *Halt { return h })
}

func (s *source[T]) forget(partition string) {
	s.parts.forget(partition)
	s.w.frontiers.drop(s.id, partition)
	account := s.accountOf(s.epoch)
	account.forgotten = append(account.forgotten, partition)
}
