package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/observe/trace"
)

// Share is the recent misses of one cause.
type Share struct {
	Cause
	Missed uint64 `json:"missed"`
	// Text says what the cause is, as a clause.
	Text string `json:"text"`

	culprit culprit
}

const (
	// Causes with at least the fraction level of the commonest's misses are named together, in the graph's order.
	// So two that are about as common do not take turns.
	level = 0.75
	// maxNamed is how many are.
	maxNamed = 3
)

// since returns the start of the time that the headline is about. That is the last minute, or for a topology that
// has ended, the minute up to its last miss.
func (e *explainer) since() time.Time {
	b := &e.figures.Blame
	if b.Ended {
		return time.Unix(b.Last(), 0).Add(-trace.Window)
	}
	return b.At.Add(-trace.Window)
}

// shares returns the recent misses by cause, the commonest first. A worker that ran a spout may have lost
// roots that nobody could count, so its absence is among them even with no miss.
func (e *explainer) shares() []Share {
	b, since, missed := &e.figures.Blame, e.since(), map[culprit]uint64{}
	b.Each(func(c trace.Cause, second int64, n uint64) {
		if at := time.Unix(second, 0); at.After(since) {
			missed[e.resolve(c, at, time.Second)] += n
		}
	})
	for i := range b.Absences {
		if c := absent(&b.Absences[i]); e.uncounted(c) {
			missed[c] += 0
		}
	}
	all := []Share{}
	for c, n := range missed {
		all = append(all, Share{Missed: n, culprit: c})
	}
	commonestFirst := func(a, b Share) int { return cmp.Or(cmp.Compare(b.Missed, a.Missed), inOrder(a, b)) }
	slices.SortFunc(all, commonestFirst)
	all = foldUnknown(all)
	slices.SortFunc(all, commonestFirst)
	for i := range all {
		all[i].Cause, all[i].Text = e.cause(all[i].culprit), e.phrase(all[i].culprit)
	}
	return all
}

// uncounted reports whether a culprit is a worker that has recently taken a spout's uncounted roots with it.
func (e *explainer) uncounted(c culprit) bool {
	return e.figures.Tally.Uncounted && slices.ContainsFunc(e.figures.Blame.Absences, func(a trace.Absence) bool {
		return absent(&a) == c && a.Spouts && a.To.After(e.since())
	})
}

func inOrder(a, b Share) int {
	x, y := a.culprit, b.culprit
	return cmp.Or(cmp.Compare(x.Component, y.Component), cmp.Compare(x.worker, y.worker), cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.From, y.From))
}

// foldUnknown adds the misses of which only the component is known to that component's commonest delay, if it has one.
func foldUnknown(all []Share) []Share {
	for i := 0; i < len(all); i++ {
		known := slices.IndexFunc(all, func(s Share) bool {
			return s.culprit.Component == all[i].culprit.Component && slices.Contains([]Kind{trace.Slow, trace.Flooded, trace.HotKey}, s.culprit.Kind)
		})
		if all[i].culprit.Kind == trace.Unknown && known >= 0 {
			all[known].Missed += all[i].Missed
			all = slices.Delete(all, i, i+1)
			i--
		}
	}
	return all
}

// leading returns the causes that the headline names.
func leading(all []Share) (named []Share) {
	for _, s := range all[:min(len(all), maxNamed)] {
		if float64(s.Missed) >= level*float64(all[0].Missed) {
			named = append(named, s)
		}
	}
	slices.SortFunc(named, inOrder)
	return named
}

// summarise sets all that is said of the topology as a whole, and moves a root that shows its cause to the front.
func (e *explainer) summarise(x *Explanation) {
	x.Causes, x.Culprits = e.shares(), []string{}
	if len(x.Causes) == 0 {
		e.summariseCalm(x)
		return
	}
	for _, s := range x.Causes {
		x.Missed += s.Missed
	}
	named := leading(x.Causes)
	var texts []string
	var theirs uint64
	for _, s := range named {
		texts, theirs = append(texts, s.Text), theirs+s.Missed
		if framed(s.Kind) && !slices.Contains(x.Culprits, s.Component) {
			x.Culprits = append(x.Culprits, s.Component)
		}
	}
	x.Cause, x.Headline = named[0].Cause, strings.Join(texts, " and ")
	shows := func(r *Root) bool {
		return r.culprit == named[0].culprit && !r.Outcome.OnTime() && r.At.After(e.since())
	}
	x.promote(shows)
	x.promote(func(r *Root) bool { return shows(r) && r.evident })

	because := "because " + x.Headline
	if len(named) == 1 {
		because += e.firstError(x, named[0].culprit)
	}
	x.Summary = sentence(e.extent(theirs, x.Missed)+because) + e.besides(x)
}

// besides tells of the roots that were lost uncounted, unless the summary is of nothing else.
func (e *explainer) besides(x *Explanation) string {
	switch i := slices.IndexFunc(x.Causes, func(s Share) bool { return e.uncounted(s.culprit) }); {
	case i < 0 || x.Missed == 0:
		return ""
	case x.Causes[i].Text == x.Headline:
		return " An unknown number more were lost with it."
	default:
		return fmt.Sprintf(" An unknown number more were lost when %s.", x.Causes[i].Text)
	}
}

// extent begins the summary, given the recent misses of the headline's causes and of all. While the topology runs
// it has no count, which would change with every reading.
func (e *explainer) extent(theirs, all uint64) string {
	l, ended, when := e.figures.Ledger, e.figures.Blame.Ended, "In the last minute, "
	if ended {
		when = fmt.Sprintf("%s of %s missed, ", table.Count(missesIn(l)), table.Counted(l.Settled(), "root"))
	}
	switch {
	case all == 0:
		return "An unknown number of roots were lost "
	case ended && all < missesIn(l):
		return fmt.Sprintf("%sand %d%% of the latest %s ", when, 100*theirs/all, table.Count(all))
	case ended && theirs < all:
		return fmt.Sprintf("%s%d%% of them ", when, 100*theirs/all)
	case ended:
		return when
	case theirs < all:
		return fmt.Sprintf("%s%d%% of the misses were ", when, 100*theirs/all)
	}
	return when + "roots missed "
}

// firstError returns the error that goes with a cause, if it has one. It is the first, since the latest keeps changing.
func (e *explainer) firstError(x *Explanation, c culprit) string {
	if c.Kind != trace.Failed && c.Kind != trace.Lost {
		return ""
	}
	var errors []string
	if int(c.Component) < len(e.figures.Components) {
		errors = e.figures.Components[c.Component].Errors
	}
	// A record that never became a tuple has no trace.
	switch sampled := len(x.Roots) > 0 && x.Roots[0].culprit == c; {
	case sampled && (len(errors) == 0 || !slices.Contains(errors, x.Roots[0].Error)):
		return ": " + firstLine(x.Roots[0].Error)
	case len(errors) == 1:
		return ": " + firstLine(errors[0])
	case len(errors) > 1:
		return "; its first error: " + firstLine(errors[0])
	}
	return ""
}

// summariseCalm is for a topology with no recent miss.
func (e *explainer) summariseCalm(x *Explanation) {
	l := e.figures.Ledger
	missed, all := missesIn(l), table.Counted(l.Settled(), "root")
	switch {
	case l.Settled() == 0:
		x.Summary = "No root has ended yet."
	case missed > 0 && e.figures.Blame.Ended:
		x.Summary = fmt.Sprintf("%s of %s missed, and their causes were not recorded.", table.Count(missed), all)
	case missed > 0:
		x.Summary = fmt.Sprintf("No root missed in the last minute. Before that, %s of %s did.", table.Count(missed), all)
		x.promote(func(r *Root) bool { return r.Outcome.OnTime() })
	case len(x.Roots) == 0 || !x.Roots[0].Outcome.OnTime():
		x.Summary = fmt.Sprintf("None of %s missed.", all)
	default:
		x.Cause, x.Summary = x.Roots[0].Cause, fmt.Sprintf("None of %s missed; in the slowest sampled, %s.", all, x.Roots[0].clause)
	}
}

// promote moves the first root that is wanted to the front.
func (x *Explanation) promote(wanted func(*Root) bool) {
	for i, r := range x.Roots {
		if wanted(&r) {
			x.Roots = slices.Insert(slices.Delete(x.Roots, i, i+1), 0, r)
			return
		}
	}
}
