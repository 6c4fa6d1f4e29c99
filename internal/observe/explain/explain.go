// Package explain reads a topology's traces, and says where the time went and why. It is pure.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

// Explanation is what gale explain prints. Scripts rely on its JSON, so keys may be added, but never removed.
type Explanation struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	// Cause is the commonest cause of the latest misses. With no misses, it is what took most of the slowest
	// root's time.
	Cause Cause `json:"cause,omitzero"`
	// Roots starts with the root that Summary describes. The roots that missed follow, the latest first.
	Roots []Root `json:"roots"`
}

// Root is one sampled root.
type Root struct {
	At       time.Time       `json:"at"`
	Outcome  outcome.Outcome `json:"outcome"`
	Latency  time.Duration   `json:"latency_ns"`
	Deadline time.Duration   `json:"deadline_ns"`
	Cause    Cause           `json:"cause"`
	Sentence string          `json:"sentence"`
	Error    string          `json:"error,omitempty"`
	Contents string          `json:"contents,omitempty"`
	Steps    []Step          `json:"steps"`

	clause string
}

// Step is a row of a root's waterfall. Its transit, wait and run follow each other from Start.
type Step struct {
	Component string        `json:"component"`
	Worker    int           `json:"worker"`
	Start     time.Duration `json:"start_ns"`
	Transit   time.Duration `json:"transit_ns"`
	Wait      time.Duration `json:"wait_ns"`
	Run       time.Duration `json:"run_ns"`
	Budget    time.Duration `json:"budget_ns"`
}

func (s *Step) end() time.Duration { return s.Start + s.Transit + s.Wait + s.Run }

type explainer struct {
	spec    *spec.Spec
	figures *stats.Snapshot
}

func (e *explainer) component(id uint16) *spec.Component {
	if int(id) < len(e.spec.Components) {
		return &e.spec.Components[id]
	}
	return &spec.Component{Name: "(unknown)"}
}

func (e *explainer) name(id uint16) string { return e.component(id).Name }

// Of explains the figures of a topology.
func Of(s *spec.Spec, figures *stats.Snapshot) Explanation {
	e := explainer{s, figures}
	x := Explanation{Name: s.Name, Roots: []Root{}}
	for i := range figures.Traces {
		x.Roots = append(x.Roots, e.root(&figures.Traces[i]))
	}
	slices.SortStableFunc(x.Roots, func(a, b Root) int {
		switch {
		case a.Outcome.OnTime() && b.Outcome.OnTime():
			return cmp.Compare(b.Latency, a.Latency)
		case a.Outcome.OnTime() || b.Outcome.OnTime():
			return cmp.Compare(b.Outcome, a.Outcome)
		}
		return b.At.Compare(a.At)
	})
	x.summarise(figures.Ledger, e.atSource())
	return x
}

func (e *explainer) root(t *trace.Trace) Root {
	f := e.find(t)
	r := Root{
		At: t.At, Outcome: t.Outcome, Latency: t.Latency, Deadline: t.Deadline, Error: t.Error, Contents: t.Contents,
		Cause: f.Cause, Sentence: fmt.Sprintf("It %s because %s.", endings[t.Outcome], f.clause), clause: f.clause, Steps: []Step{},
	}
	if t.Outcome.OnTime() {
		r.Sentence = fmt.Sprintf("It was on time; %s.", f.clause)
	}
	var start time.Duration
	for _, h := range t.Hops {
		step := Step{
			Component: e.name(h.Component), Worker: int(h.Worker), Start: start, Transit: h.Transit, Wait: h.Wait, Run: h.Run, Budget: h.Budget,
		}
		r.Steps, start = append(r.Steps, step), step.end()
	}
	return r
}

var endings = map[outcome.Outcome]string{
	outcome.Late: "was late", outcome.Rejected: "was rejected", outcome.Expired: "expired",
	outcome.Shed: "was shed", outcome.Failed: "missed", outcome.Lost: "missed",
}

// atSource returns the spout that has itself failed or lost more than half of the roots that missed, or nil.
// Such records never become tuples, so no trace tells of them. A worker's death leaves no error.
func (e *explainer) atSource() *finding {
	l := e.figures.Ledger
	for i := range min(len(e.spec.Components), len(e.figures.Components)) {
		c, own := &e.spec.Components[i], &e.figures.Components[i]
		if c.Kind != spec.Spout || len(own.Errors) == 0 || 2*(own.Misses.Failed+own.Misses.Lost) <= missesIn(l) {
			continue
		}
		kind := Failed
		if own.Misses.Lost > own.Misses.Failed {
			kind = Lost
		}
		text, _, _ := strings.Cut(own.Errors[0], "\n")
		return &finding{Cause{Kind: kind, Component: c.Name}, fmt.Sprintf("%s has %s records; its first error: %s", c.Name, kind, text)}
	}
	return nil
}

func missesIn(l outcome.Ledger) uint64 { return l.Settled() - l.Complete - l.Partial }

// summarise sets the summary and the cause, and moves the root that they come from to the front.
// source is the cause if no root that missed was sampled. It may be nil.
func (x *Explanation) summarise(l outcome.Ledger, source *finding) {
	missed := missesIn(l)
	count := fmt.Sprintf("%s of %s missed", table.Count(missed), table.Counted(l.Settled(), "root"))
	if missed == 0 {
		count = "None of " + table.Counted(l.Settled(), "root") + " missed"
	}
	switch {
	case l.Settled() == 0:
		x.Summary = "No root has ended yet."
	case source != nil && (len(x.Roots) == 0 || x.Roots[0].Outcome.OnTime()):
		x.Cause, x.Summary = source.Cause, fmt.Sprintf("%s, mostly because %s.", count, source.clause)
	case len(x.Roots) == 0:
		x.Summary = count + ", and none has been sampled."
	case x.Roots[0].Outcome.OnTime():
		x.Cause = x.Roots[0].Cause
		if x.Summary = fmt.Sprintf("%s; in the slowest sampled, %s.", count, x.Roots[0].clause); missed > 0 {
			x.Cause, x.Summary = Cause{}, count+", and none of those was sampled."
		}
		if missed > 0 && missed == l.Lost {
			x.Cause, x.Summary = Cause{Kind: Lost}, count+", because a worker died."
		}
	default:
		i := x.typical(l)
		sample := x.Roots[i]
		x.Roots = slices.Insert(slices.Delete(x.Roots, i, i+1), 0, sample)
		x.Cause, x.Summary = sample.Cause, fmt.Sprintf("%s, most recently because %s.", count, sample.clause)
	}
}

// typical returns the index of the root that best represents the latest misses. The first root must be such a
// miss. Each outcome has as many votes as its count in the ledger, divided among its samples.
func (x *Explanation) typical(l outcome.Ledger) int {
	lately := func(r *Root) bool { return x.Roots[0].At.Sub(r.At).Abs() <= trace.Recent }
	samples := map[outcome.Outcome]float64{}
	for i := range x.Roots {
		if r := &x.Roots[i]; lately(r) {
			samples[r.Outcome]++
		}
	}
	votes, sampleOf := map[Cause]float64{}, map[Cause]int{}
	best := x.Roots[0].Cause
	for i := range x.Roots {
		r := &x.Roots[i]
		if r.Outcome.OnTime() || !lately(r) {
			continue
		}
		sample := i
		if r.guessed() {
			// The roots that were admitted and traced at that time show what was in its way.
			if inside := slices.IndexFunc(x.Roots, func(r Root) bool { return r.timed() && lately(&r) }); inside >= 0 {
				sample = inside
			}
		}
		cause := x.Roots[sample].Cause
		if _, known := sampleOf[cause]; !known {
			sampleOf[cause] = sample
		}
		if votes[cause] += float64(max(l.Count(r.Outcome), 1)) / samples[r.Outcome]; votes[cause] > votes[best] {
			best = cause
		}
	}
	return sampleOf[best]
}

// guessed reports whether the root's cause is only its spout's guess.
func (r *Root) guessed() bool {
	return r.Cause.Kind == Unknown || (len(r.Steps) == 1 && (r.Cause.Kind == Slow || r.Cause.Kind == Queue))
}

// timed reports whether the root was admitted, and its cause is a delay and not an error.
func (r *Root) timed() bool {
	return r.Cause.Kind == Silent || len(r.Steps) > 1 && slices.Contains([]Kind{Slow, Queue, Link, Source}, r.Cause.Kind)
}
