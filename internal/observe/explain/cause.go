package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/observe/trace"
)

// Kind is a kind of cause.
type Kind = trace.CauseKind

// Cause is what made roots miss, or took most of a root's time.
type Cause struct {
	Kind Kind `json:"kind"`
	// Component is empty if the cause is a worker.
	Component string `json:"component"`
	// From is where a link starts.
	From string `json:"from,omitempty"`
	// Worker is the one that was dead or frozen, if that is known.
	Worker *int `json:"worker,omitempty"`
}

// culprit is a cause with all that nimbus and the figures add to what its spout could tell.
type culprit struct {
	trace.Cause
	// worker is noWorker unless the cause is a known worker's absence.
	worker int
}

const noWorker = -1

const (
	// Any delay up to aftermath after a worker's absence is charged to that worker: backlogs have to clear.
	aftermath = 2 * time.Second
	// So are roots that are lost or silent up to longAftermath after it, and those that are shed because of them.
	longAftermath = 15 * time.Second
)

// resolve returns the culprit of a cause that a spout found at some time within a span from at.
func (e *explainer) resolve(c trace.Cause, at time.Time, span time.Duration) culprit {
	before, after := time.Duration(0), aftermath
	switch c.Kind {
	case trace.Failed, trace.Rejected, trace.Paused, trace.Withdrawn:
		return culprit{c, noWorker}
	case trace.Dead, trace.Silent: // a dead worker's roots are dated by its last report
		before, after = aftermath, longAftermath
	default:
	}
	absences := e.figures.Blame.Absences
	during := func(before, after time.Duration) int {
		return slices.IndexFunc(absences, func(a trace.Absence) bool {
			return !at.Add(span+before).Before(a.From) && !at.After(a.To.Add(after))
		})
	}
	for _, i := range []int{during(0, 0), during(before, aftermath), during(before, after)} {
		if i >= 0 {
			return absent(&absences[i])
		}
	}
	switch {
	case c.Kind == trace.Dead:
		c.Component = 0
	case c.Kind == trace.Flooded && e.skewed(c.Component):
		c.Kind = trace.HotKey
	}
	return culprit{c, noWorker}
}

func absent(a *trace.Absence) culprit { return culprit{trace.Cause{Kind: a.Kind}, a.Worker} }

// skewed reports whether one task of a keyed component is hot, by the advisor's rule.
func (e *explainer) skewed(id uint16) bool {
	if int(id) >= len(e.figures.Components) {
		return false
	}
	skew := e.figures.Components[id].Skew
	return advisor.Hot(skew.Busiest, skew.All, e.component(id).Parallelism)
}

func (e *explainer) cause(c culprit) Cause {
	cause := Cause{Kind: c.Kind, Component: e.name(c.Component)}
	switch c.Kind {
	case trace.Link:
		cause.From = e.name(c.From)
	case trace.Dead, trace.Frozen:
		cause.Component = ""
	default:
	}
	if c.worker != noWorker {
		cause.Worker = &c.worker
	}
	return cause
}

// phrases say what each kind of cause is, given its component.
var phrases = map[Kind]string{
	trace.Slow:      "%s is slow",
	trace.Flooded:   "%s gets more than it can handle",
	trace.HotKey:    "a hot key overloads one task of %s",
	trace.Source:    "%s is behind its source",
	trace.Commit:    "%s had to wait for a checkpoint to commit",
	trace.Silent:    "no acks came back to %s, as when a link is stalled or a worker is frozen",
	trace.Failed:    "%s failed",
	trace.Rejected:  "%s fell short of the guarantee",
	trace.Lost:      "work was lost at %s",
	trace.Withdrawn: "callers of %s gave up",
	trace.Longest:   "%s takes the longest",
	trace.Unknown:   "most of the time went to %s",
}

// phrase says what a culprit is, with no figures, so that it changes only when the culprit does.
func (e *explainer) phrase(c culprit) string {
	switch {
	case c.Kind == trace.Link:
		return fmt.Sprintf("the link from %s to %s is slow", e.name(c.From), e.name(c.Component))
	case c.Kind == trace.Paused && e.component(c.Component).Application != "":
		return e.component(c.Component).Application + " was paused"
	case c.Kind == trace.Paused:
		return "the topology was paused"
	case c.Kind == trace.Dead && c.worker == noWorker:
		return "a worker died or was stopped"
	case c.Kind == trace.Dead:
		return fmt.Sprintf("worker %d died", c.worker)
	case c.Kind == trace.Frozen:
		return fmt.Sprintf("worker %d was frozen or cut off", c.worker)
	case phrases[c.Kind] == "": // a later version of Gale has named it
		return fmt.Sprintf("of %s at %s", c.Kind, e.name(c.Component))
	}
	return fmt.Sprintf(phrases[c.Kind], e.name(c.Component))
}

// framed reports whether a kind of cause is its component's own doing.
func framed(kind Kind) bool {
	return slices.Contains([]Kind{
		trace.Slow, trace.Flooded, trace.HotKey, trace.Source, trace.Failed, trace.Rejected, trace.Lost, trace.Longest, trace.Unknown,
	}, kind)
}

var remedies = map[Kind]string{
	trace.Slow:     "More tasks do not shorten a call: profile it, let it stop early with a lower level, or lengthen the deadline.",
	trace.Flooded:  "It needs more tasks and slots, or less input.",
	trace.HotKey:   "More tasks do not split a key: choose a finer key, or aggregate in two steps.",
	trace.Link:     "More tasks would not help: use fewer workers, or look at NATS and the network.",
	trace.Source:   "More bolts would not help: look at the source's lag.",
	trace.Paused:   "Its size is not the cause.",
	trace.Commit:   "Its size is not the cause: look at nimbus and its disks.",
	trace.Dead:     "Its size is not the cause: see 'gale logs'.",
	trace.Frozen:   "Its size is not the cause: look at that worker's machine and network.",
	trace.Silent:   "Look at NATS, the network and the workers' machines.",
	trace.Failed:   "Its size is not the cause: read the error in 'gale explain'.",
	trace.Rejected: "Lower the guarantee, or give the call more time.",
}

// Remedy returns a sentence on what to try, or "".
func (c *Cause) Remedy() string { return remedies[c.Kind] }

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
