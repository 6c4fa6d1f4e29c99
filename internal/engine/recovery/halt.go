package recovery

import (
	"fmt"

	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// Halt is the error of a worker that has stopped for something that a restart would only repeat.
type Halt struct {
	Text string
	// Withholds is set if it has stopped rather than have results withheld.
	Withholds bool
}

func (h *Halt) Error() string { return h.Text }

const acceptLoss = "Or accept the loss, with topology.Guarantee or the sink's Withheld method."

// HaltForMiss returns the halt for a miss at a culprit, which would have a sink's results withheld. what names the tuple.
func HaltForMiss(what string, cause wire.Cause, culprit, sink string) *Halt {
	remedy := "Mend the cause and go on from the checkpoint, with the same --state or with submit --replace. " +
		"Or accept such losses, with topology.Guarantee, a DeadLetter handler or the sink's Withheld method."
	if cause.Outcome == outcome.Lost {
		remedy = "Put the records back, or start over from what is left with --fresh. " + acceptLoss
	}
	return withholding(fmt.Sprintf("%s: %s at %q: %s", what, cause.Outcome, culprit, cause.Error), sink, remedy)
}

// HaltForEarlierLoss returns the halt for a sink's results that lack roots of a spout from before the checkpoint.
func HaltForEarlierLoss(spout, sink string) *Halt {
	cause := fmt.Sprintf("a result lacks roots of %q from before the restart: they were missed, or a bolt kept them outside keyed state", spout)
	return withholding(cause, sink, "Keep totals in keyed state, and start over with --fresh. "+acceptLoss)
}

func withholding(cause, sink, remedy string) *Halt {
	return &Halt{Withholds: true, Text: fmt.Sprintf("%s\nThe topology has stopped before that epoch could commit, "+
		"since results for %q would be withheld. %s", cause, sink, remedy)}
}
