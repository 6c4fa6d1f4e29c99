// Package explain reads a topology's traces, and says where the time went and why. It is pure.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

// Explanation is what gale explain prints. Scripts rely on its JSON, so keys may be added, but never removed.
type Explanation struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	// Headline says what has caused most misses of the last minute, as a clause with no figures. It is empty if
	// there were none.
	Headline string `json:"headline"`
	// Cause is the headline's first cause. If no root has ever missed, it is what took most of the slowest root's time.
	Cause Cause `json:"cause,omitzero"`
	// Culprits names the components whose own doing the headline's causes are.
	Culprits []string `json:"culprits"`
	// Missed counts the misses of the last minute, and Causes divides them, the commonest cause first.
	Missed uint64  `json:"missed"`
	Causes []Share `json:"causes"`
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

	clause  string
	culprit culprit
	// evident is set if its own waterfall shows its cause.
	evident bool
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
	e.summarise(&x)
	return x
}

func (e *explainer) root(t *trace.Trace) Root {
	found := t.Cause
	if found.Kind == "" { // no spout has judged it
		found = trace.NewJudge(e).Cause(t, 0)
	}
	c := culprit{found, noWorker}
	if !t.Outcome.OnTime() {
		c = e.resolve(found, t.At, 0)
	}
	clause := e.clause(t, c)
	r := Root{
		At: t.At, Outcome: t.Outcome, Latency: t.Latency, Deadline: t.Deadline, Error: t.Error, Contents: t.Contents,
		Cause: e.cause(c), Sentence: sentence(fmt.Sprintf("It %s because %s", endings[t.Outcome], clause)), Steps: []Step{},
		clause: clause, culprit: c, evident: t.Evident(),
	}
	if t.Outcome.OnTime() {
		r.Sentence = fmt.Sprintf("It was on time; %s.", clause)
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

func missesIn(l outcome.Ledger) uint64 { return l.Settled() - l.Complete - l.Partial }
