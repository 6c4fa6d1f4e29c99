package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/outcome"
)

// Kind is a kind of cause.
type Kind string

// The kinds of cause.
const (
	Slow     Kind = "slow"     // the component's calls take long
	Queue    Kind = "queue"    // its calls are short, but there are too many
	Link     Kind = "link"     // tuples take long to reach it from another worker
	Source   Kind = "source"   // tuples are old when the spout emits them
	Paused   Kind = "paused"   // the topology was paused
	Silent   Kind = "silent"   // no ack of the root came
	Failed   Kind = "failed"   // a call returned an error, panicked or hung
	Rejected Kind = "rejected" // a call did not reach the required level
	Lost     Kind = "lost"     // a worker died
	Unknown  Kind = "unknown"  // the root was not traced, and only its component is known
)

// Cause is what made a root miss, or took most of its time.
type Cause struct {
	Kind      Kind   `json:"kind"`
	Component string `json:"component"`
	// From is where a [Link] starts.
	From string `json:"from,omitempty"`
}

// finding is a cause with its evidence, as a clause.
type finding struct {
	Cause
	clause string
}

// find returns the cause of one root.
func (e *explainer) find(t *trace.Trace) finding {
	name := e.name(t.Blamed)
	text, _, _ := strings.Cut(t.Error, "\n")
	switch {
	case t.Outcome == outcome.Failed:
		return finding{Cause{Kind: Failed, Component: name}, fmt.Sprintf("%s failed: %s", name, text)}
	case t.Outcome == outcome.Rejected:
		return finding{Cause{Kind: Rejected, Component: name}, fmt.Sprintf("%s fell short of the guarantee: it %s%s", name, text, ranOut(t))}
	case t.Outcome == outcome.Lost:
		return finding{Cause{Kind: Lost, Component: name}, fmt.Sprintf("work was lost at %s: %s", name, text)}
	case t.Silent:
		return finding{Cause{Kind: Silent, Component: e.name(t.Spout)},
			"no ack came back to " + e.name(t.Spout) + ": a link between workers is stalled, or a worker is frozen"}
	case t.Outcome == outcome.Shed && !informative(t):
		return finding{Cause{Kind: Unknown, Component: name}, "earlier roots were taking too long at " + name}
	case !informative(t):
		return finding{Cause{Kind: Unknown, Component: name}, "most of the time went to " + name}
	}
	f := e.costliest(t)
	if first := &t.Hops[0]; len(t.Hops) > 1 && first.Reason == trace.Room && first.Wait > t.Latency/4 {
		f.clause += ", after " + table.Duration(first.Wait) + " of waiting for admission"
	}
	return f
}

// informative reports whether a root's hops show where its time went. The spout's hop alone seldom does.
func informative(t *trace.Trace) bool {
	if len(t.Hops) != 1 {
		return len(t.Hops) > 1
	}
	h := &t.Hops[0]
	return h.Reason == trace.Pause || h.Keeper != t.Spout || (h.Reason == trace.Queue && h.Wait > t.Latency/2)
}

// ranOut says so if the last call of a root used up its budget.
func ranOut(t *trace.Trace) string {
	if n := len(t.Hops); n > 1 && t.Deadline > 0 && t.Hops[n-1].Run >= t.Hops[n-1].Budget {
		return fmt.Sprintf(", when its budget of %s ran out", table.Duration(t.Hops[n-1].Budget))
	}
	return ""
}

// charge is the time of one root that is due to a component, a link or the source.
type charge struct {
	Cause // for a component, with no kind yet
	id    uint16
	// excess is the time beyond the component's declared length, and waited the part spent waiting.
	excess, waited time.Duration
	// why is the reason of the longest wait.
	why     trace.Reason
	longest time.Duration
	workers [2]uint16 // of a link
}

// charges attributes each part of a root's time to its cause.
func (e *explainer) charges(t *trace.Trace) (all []*charge) {
	to := func(c Cause, id uint16, d time.Duration) *charge {
		i := slices.IndexFunc(all, func(known *charge) bool { return known.Cause == c })
		if i < 0 {
			i, all = len(all), append(all, &charge{Cause: c, id: id})
		}
		all[i].excess += d
		return all[i]
	}
	for i, h := range t.Hops {
		name := e.name(h.Component)
		if i > 0 {
			before := &t.Hops[i-1]
			link := to(Cause{Kind: Link, Component: name, From: e.name(before.Component)}, h.Component, h.Transit)
			link.workers = [2]uint16{before.Worker, h.Worker}
			to(Cause{Component: name}, h.Component, max(0, h.Run-e.component(h.Component).Calls.Length))
		}
		switch {
		case h.Reason == trace.Pause:
			to(Cause{Kind: Paused, Component: name}, h.Component, h.Wait)
		case i == 0 && h.Reason == trace.Queue:
			to(Cause{Kind: Source, Component: name}, h.Component, h.Wait)
		case i == 0 && h.Reason == trace.Room && len(t.Hops) > 1: // which follows from whatever is slow inside
		default:
			c := to(Cause{Component: e.name(h.Keeper)}, h.Keeper, h.Wait)
			if c.waited += h.Wait; h.Wait > c.longest {
				c.longest, c.why = h.Wait, h.Reason
			}
		}
	}
	return all
}

// A wait of at most fewCalls call lengths is attributed to slow calls, and a longer wait to too many calls.
const fewCalls = 5

func (e *explainer) costliest(t *trace.Trace) finding {
	c := slices.MaxFunc(e.charges(t), func(a, b *charge) int { return cmp.Compare(a.excess, b.excess) })
	spent, name := table.Duration(c.excess), c.Component
	switch c.Kind {
	case Link:
		verdict := "is slow"
		if t.Outcome.OnTime() {
			verdict = "takes the longest"
		}
		return finding{c.Cause, fmt.Sprintf("the link from %s on worker %d to %s on worker %d %s: crossing it took %s",
			c.From, c.workers[0], name, c.workers[1], verdict, spent)}
	case Source:
		return finding{c.Cause, fmt.Sprintf("%s is behind its source: the tuple was %s old when it arrived", name, spent)}
	case Paused:
		return finding{c.Cause, fmt.Sprintf("the topology was paused: the tuple waited %s at %s", spent, name)}
	}
	length, budget := e.call(t, c.id)
	waited := table.Duration(c.waited) + map[trace.Reason]string{
		trace.Queue: " in its queue", trace.Room: " for room at " + name, trace.Executor: " for an executor that " + name + " held",
		trace.Epoch: " for an epoch that " + name + " held up",
	}[c.why]
	if length*fewCalls < c.waited && (budget == 0 || length <= budget) {
		clause := fmt.Sprintf("%s gets more than it can handle: the tuple waited %s", name, waited)
		if length > 0 {
			clause += ", though a call takes only " + table.Duration(length)
		}
		return finding{Cause{Kind: Queue, Component: name}, clause}
	}
	clause := fmt.Sprintf("%s is slow: a call took %s", name, table.Duration(length))
	if t.Outcome.OnTime() && length <= budget || t.Deadline == 0 {
		clause = fmt.Sprintf("%s takes the longest: a call took %s", name, table.Duration(length))
	}
	if budget > 0 {
		clause += " against a budget of " + table.Duration(budget)
	}
	if c.waited > length/4 {
		clause += ", and the tuple waited " + waited
	}
	return finding{Cause{Kind: Slow, Component: name}, clause}
}

// call returns the length of a component's call, from this root's trace if possible, and the usual budget of a
// call.
func (e *explainer) call(t *trace.Trace, id uint16) (length, budget time.Duration) {
	if int(id) < len(e.figures.Components) {
		c := &e.figures.Components[id]
		length, budget = cmp.Or(c.Length, c.Busy/time.Duration(max(c.Calls, 1))), c.Budget
	}
	for i, h := range t.Hops {
		cutShort := i == len(t.Hops)-1 && t.Outcome == outcome.Expired
		if h.Component == id && h.Run > 0 && (!cutShort || h.Run > length) {
			length = h.Run
		}
	}
	return length, budget
}
