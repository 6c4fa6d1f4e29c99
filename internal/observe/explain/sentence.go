package explain

import (
	"fmt"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/outcome"
)

// clause says why one root missed, or what took it longest. Every figure in it is one that the root's waterfall shows.
func (e *explainer) clause(t *trace.Trace, c culprit) string {
	phrase, charge := e.phrase(c), t.Charges(e.Declared).To(c.Cause)
	switch c.Kind {
	case trace.Failed, trace.Lost:
		return phrase + ": " + firstLine(t.Error)
	case trace.Rejected:
		return phrase + ": it " + firstLine(t.Error) + ranOut(t)
	case trace.Longest:
		return phrase + ": " + call(t, charge.Hop)
	default:
	}
	var own string
	switch {
	case c.Kind == trace.Slow && charge.Overran > 0:
		own = call(t, charge.Hop)
		if charge.Waited > charge.Hop.Run/4 {
			own += ", and " + e.waited(charge)
		}
	case charge.Waited == 0:
	case c.Kind == trace.Link:
		return e.link(t, charge)
	case t.Outcome.OnTime():
		return e.waited(charge)
	case c.Kind == trace.Slow:
		own = e.waited(charge) + ", behind calls that overran"
	default:
		own = e.waited(charge)
		if charge.Hop != nil && !cutShort(t, charge.Hop) {
			own += ", and its call took " + table.Duration(charge.Hop.Run)
		}
	}
	if own == "" {
		return phrase + elsewhere(t, c.Kind)
	}
	if first := &t.Hops[0]; len(t.Hops) > 1 && first.Reason == trace.Room && first.Wait > t.Latency/4 {
		own += ", after " + table.Duration(first.Wait) + " of waiting for admission"
	}
	return phrase + ": " + own
}

// sentence adds a full stop, unless the text ends with a user's error that has one.
func sentence(text string) string {
	if strings.TrimRight(text, ".!?") != text {
		return text
	}
	return text + "."
}

// elsewhere says so if a delay is known only from other roots.
func elsewhere(t *trace.Trace, kind Kind) string {
	switch kind {
	case trace.Slow, trace.Flooded, trace.HotKey, trace.Link:
		if t.Outcome == outcome.Shed {
			return ", as the roots that were admitted show"
		}
		return ", as other roots show"
	default:
		return ""
	}
}

// cutShort reports whether a call was the root's last, and the root expired in it.
func cutShort(t *trace.Trace, h *trace.Hop) bool {
	return t.Outcome == outcome.Expired && h == &t.Hops[len(t.Hops)-1]
}

func call(t *trace.Trace, h *trace.Hop) string {
	if h == nil {
		return "it made no call"
	}
	text := "its call took " + table.Duration(h.Run)
	if cutShort(t, h) {
		text = "its call had run for " + table.Duration(h.Run) + " at the deadline,"
	}
	switch {
	case h.Budget > 0:
		return text + " against a budget of " + table.Duration(h.Budget)
	case t.Deadline > 0:
		return text + " with no budget left"
	}
	return text
}

func (e *explainer) link(t *trace.Trace, c *trace.Charge) string {
	verdict, from := "is slow", c.Hop
	if t.Outcome.OnTime() {
		verdict = "takes the longest"
	}
	for i := range t.Hops[1:] {
		if &t.Hops[i+1] == c.Hop {
			from = &t.Hops[i]
		}
	}
	return fmt.Sprintf("the link from %s on worker %d to %s on worker %d %s: crossing it took %s",
		e.name(c.From), from.Worker, e.name(c.Component), c.Hop.Worker, verdict, table.Duration(c.Hop.Transit))
}

// waited describes the longest wait of a charge.
func (e *explainer) waited(c *trace.Charge) string {
	name, spent := e.name(c.Component), table.Duration(c.LongestWait)
	if c.Kind == trace.Source {
		return fmt.Sprintf("the tuple was %s old when it reached %s", spent, name)
	}
	return "the tuple waited " + spent + fmt.Sprintf(waits[c.Why], name)
}

var waits = map[trace.Reason]string{
	trace.Queue: " in the queue of %s", trace.Room: " for room at %s", trace.Executor: " for an executor that %s held",
	trace.Epoch: " for an epoch that %s held up", trace.Pause: " at %s", trace.Checkpoint: " at %s",
	trace.Store: " for room in the store of %s",
}

// ranOut says so if the last call of a root used up its budget.
func ranOut(t *trace.Trace) string {
	if !t.RanOut() {
		return ""
	}
	return fmt.Sprintf(", when its budget of %s ran out", table.Duration(t.Hops[len(t.Hops)-1].Budget))
}

// Declared and Measured make an explainer a [trace.Lengths].
func (e *explainer) Declared(id uint16) time.Duration { return e.component(id).Calls.Length }
func (*explainer) Measured(uint16) time.Duration      { return 0 }
