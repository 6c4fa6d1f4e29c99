package engine

import (
	"fmt"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
)

// Halt is the error of a worker that has stopped for something that a restart would only repeat.
type Halt struct {
	Text string
	// Withholds is set if it has stopped rather than have results withheld.
	Withholds bool
}

func (h *Halt) Error() string { return h.Text }

// halt stops the topology, and keeps the task's open epochs from committing. describe may run user code.
func (t *task) halt(describe func() *Halt) {
	if !t.halted {
		t.halted = true
		t.w.goroutines.Go(func() { t.w.fail(describe()) })
	}
}

// haltBeforeLoss halts for a miss that would have results withheld.
func (t *task) haltBeforeLoss(what func() string, cause wire.Cause) {
	culprit, sink := t.w.components[cause.Component].Name, t.c.unguarded[0].Name
	remedy := "Mend the cause and go on from the checkpoint, with the same --state or with submit --replace. " +
		"Or accept such losses, with topology.Guarantee, a DeadLetter handler or the sink's Withheld method."
	if cause.Outcome == outcome.Lost {
		remedy = "Put the records back, or start over from what is left with --fresh. " + acceptLoss
	}
	t.halt(func() *Halt {
		return withholding(fmt.Sprintf("%s: %s at %q: %s", what(), cause.Outcome, culprit, cause.Error), sink, remedy)
	})
}

const acceptLoss = "Or accept the loss, with topology.Guarantee or the sink's Withheld method."

func withholding(cause, sink, remedy string) *Halt {
	return &Halt{Withholds: true, Text: fmt.Sprintf("%s\nThe topology has stopped before that epoch could commit, "+
		"since results for %q would be withheld. %s", cause, sink, remedy)}
}

// haltIfShort halts if the results just taken would be withheld for a spout that is to halt instead. Its misses
// have halted it where they happened, so what is lacking here dates from before the checkpoint.
func (s *shadow[In]) haltIfShort() bool {
	for i, c := range s.t.c.spouts {
		if s.store.Sources[i].Short && c.Source.Halts && s.t.w.rewinds && !s.t.c.Calls.HandlesWithheld {
			cause := fmt.Sprintf("a result lacks roots of %q from before the restart: they were missed, or a bolt kept them outside keyed state", c.Name)
			h := withholding(cause, s.t.c.Name, "Keep totals in keyed state, and start over with --fresh. "+acceptLoss)
			s.t.halt(func() *Halt { return h })
			return true
		}
	}
	return false
}

// haltsFor reports whether a miss here is one to halt for. A worker's death is not: the recovery deals with that.
func (t *task) haltsFor(cause wire.Cause) bool {
	return len(t.c.unguarded) > 0 && (cause.Outcome == outcome.Failed || cause.Outcome == outcome.Rejected)
}

// nameRecord returns a function that says where the root of an id lies in the source.
func (s *source[T]) nameRecord(id uint64) func() string {
	at, found := s.parts.find(id)
	locator, _ := s.user.(spout.Locator)
	return func() string {
		if !found {
			return fmt.Sprintf("a record of %q", s.c.Name)
		}
		place := fmt.Sprintf("offset %d of partition %.200q", at.Offset, at.Partition)
		if locator != nil {
			_ = guard.Call(func() error { place = locator.Locate(at); return nil }) // after a panic, the offset will do
		}
		return fmt.Sprintf("the record of %q at %s", s.c.Name, place)
	}
}
