package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/observe/explain"
)

// Advice is the JSON of what the advisor makes of a survey, with the cause that gale explain names.
type Advice struct {
	advisor.Advice
	// Headline and Cause are those of [explain.Explanation], if roots have missed in the last minute.
	Headline string        `json:"headline,omitempty"`
	Cause    explain.Cause `json:"cause,omitzero"`

	survey *advisor.Survey
	// blamed is set if the bottleneck is among the headline's culprits.
	blamed bool
}

// Advise returns the advice for a topology, whose status has its spec. rate is as for [advisor.Advise].
func Advise(status *control.Status, s *advisor.Survey, rate float64) Advice {
	a := Advice{Advice: advisor.Advise(s, rate), survey: s}
	if x := explain.Of(status.Spec, &status.Stats); x.Headline != "" {
		a.Headline, a.Cause = x.Headline, x.Cause
		a.blamed = a.Bottleneck != nil && slices.Contains(x.Culprits, a.Bottleneck.Component)
		if p := a.Proposal; p != nil && p.Rate > a.PerSecond && a.Unexplained() && a.Cause.Remedy() != "" {
			p.Shortfall = "it sheds roots already, because " + a.Headline
		}
	}
	return a
}

// Text returns the advice for people.
func (a *Advice) Text() string {
	if a.Proposal == nil {
		return a.findings() + "\n" + noProposal(a.survey)
	}
	return a.findings() + "\n" + a.proposal()
}

func noProposal(s *advisor.Survey) string {
	if len(s.Limits.Tasks) == 0 {
		return "Nimbus has not said which sizes are allowed, so none is proposed. Upgrade it to this version of Gale.\n"
	}
	if s.Job.Rated() {
		return "No roots are arriving now. To plan for a load, give --rate.\n"
	}
	return "Too few calls have been measured to propose a size yet.\n"
}

func (a *Advice) findings() string {
	var b strings.Builder
	say := func(format string, args ...any) { b.WriteString(table.Safe(fmt.Sprintf(format, args...)) + "\n") }
	if a.Headline != "" {
		say("%s", strings.TrimSpace(fmt.Sprintf("Roots missed in the last minute because %s. %s", a.Headline, a.Cause.Remedy())))
	}
	switch limit := a.Bottleneck; {
	case limit == nil:
		say("No bolt has been called recently, so there is no bottleneck.")
	case limit.Slots:
		say("Bottleneck: the slots on %s, mostly taken by %s, are %s busy at %s roots a second.",
			limit.Supervisor, limit.Component, table.Fraction(limit.Busy), table.Figure(a.PerSecond))
	default:
		say("Bottleneck: %s on %s is %s busy at %s roots a second.", limit.Component, limit.Supervisor, table.Fraction(limit.Busy), table.Figure(a.PerSecond))
	}
	if a.Headline != "" && a.Bottleneck != nil && !a.blamed {
		say("That limits the rate, but is not why roots missed.")
	}
	if a.Shed > 0 {
		say("The topology sheds %s roots a second.", table.Figure(a.Shed))
	}
	if a.Unexplained() && a.Cause.Remedy() == "" {
		say("The bolts are mostly idle, so the limit is a spout that reads too slowly, the cost of sending tuples, or a busy machine. " +
			"'gale profile' shows where the time goes.")
	}
	for _, key := range a.HotKeys {
		say("Hot key: %s is about %.0f%% of the tuples of %s.", key.Quoted(), 100*key.Share, key.Component)
	}
	if len(a.HotKeys) > 0 && a.HotKeys[0].Text == advisor.Hidden {
		say("Keys are shown if every spout has the option topology.ShowTuples.")
	}
	const mostTasks = 10
	for kind, tasks := range [][]advisor.Task{a.HotTasks, a.IdleTasks} {
		for i, t := range tasks {
			if i == mostTasks {
				say("  and %d more", len(tasks)-i)
				break
			}
			say("%s task: %s %d on %s gets %s of its tuples.", [...]string{"Hot", "Idle"}[kind], t.Component, t.Index, t.Supervisor, table.Fraction(t.Share))
		}
	}
	return b.String()
}

func (a *Advice) proposal() string {
	s, p := a.survey, a.Proposal
	verdict := fmt.Sprintf("At %s roots a second", table.Figure(p.Rate))
	switch {
	case p.Shortfall != "":
		verdict += " it would fall short, or have no headroom: " + table.Safe(p.Shortfall) + "."
	case p.Command == "" && a.Headline != "":
		return verdict + " its bolts' mean rates call for no other size.\n"
	case p.Command == "":
		verdict += " the topology keeps up at its current size."
	default:
		verdict += " the topology would keep up with this plan."
	}
	if p.Tail > 0 {
		verdict += " 99% of roots should take less than " + table.Duration(p.Tail) + "."
	}
	if p.Command == "" {
		return verdict + "\n"
	}
	return verdict + "\n\n" + Plan(&s.Job, &p.Plan, nil) + "\n  " + p.Command + "\n"
}
