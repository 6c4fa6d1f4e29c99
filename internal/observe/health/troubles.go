package health

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/internal/observe/stats"
)

// Trouble is one thing that is wrong with a topology, or that its results lack.
type Trouble struct {
	Kind     Kind     `json:"kind"`
	Severity Severity `json:"severity"`
	// Verdict is what the trouble makes of the topology's health. It is empty for one that is over, or is too slight.
	Verdict control.Verdict `json:"verdict,omitempty"`
	// Component is empty if the trouble is the whole topology's.
	Component string `json:"component,omitempty"`
	// Count is the number of results, records, tuples or calls affected, if there is such a number.
	Count uint64 `json:"count,omitempty"`
	// Text describes the trouble for people, and its first line makes sense alone. A component's trouble begins
	// with a fixed phrase that names its kind and quotes the component, whatever the figures are.
	Text string `json:"text"`
	// Symptom is Text without the cause of the topology's misses, for a page that shows the cause by itself.
	// It is empty if Text names no such cause.
	Symptom string `json:"symptom,omitempty"`
}

// Kind says what a trouble is.
type Kind string

// The kinds of trouble.
const (
	Halted            Kind = "halted"             // the topology stopped for what a restart would repeat
	Failed            Kind = "failed"             // it stopped for any other error
	CrashLoop         Kind = "crash_loop"         // its workers die again and again
	Down              Kind = "down"               // it waits for slots, or for a dead worker's replacement
	Stalled           Kind = "stalled"            // its epochs or commits do not advance
	Outage            Kind = "outage"             // a component's source or target is unavailable
	Loading           Kind = "loading"            // a spout waits for a table that is loaded first
	Unwritten         Kind = "unwritten"          // it ended with results in a shadow store
	Cut               Kind = "cut"                // it ended before it had drained
	FailedApplication Kind = "failed_application" // the spouts of a pool's application have stopped
	Spoiled           Kind = "spoiled"            // work without a root failed, as in Tick or EndEpoch
	Withheld          Kind = "withheld"           // results missed their guarantee
	BelowGuarantee    Kind = "below_guarantee"    // a spout's roots of the last minute missed its guarantee
	ShortOfSlots      Kind = "short_of_slots"     // it runs on fewer slots than it asked for
	FailedRecords     Kind = "failed_records"     // a spout could not decode or send records
	LostRecords       Kind = "lost_records"       // a spout's source or worker lost records
	Stragglers        Kind = "stragglers"         // tuples missed their windows, and no bolt reads them
	DeadLetters       Kind = "dead_letters"       // a connector has set records or results aside
)

// gravestFirst puts a cause before its effects.
var gravestFirst = []Kind{
	Halted, Failed, CrashLoop, Down, Outage, Stalled, Loading, Unwritten, Cut, FailedApplication, Spoiled, Withheld, BelowGuarantee,
	ShortOfSlots, FailedRecords, LostRecords, Stragglers, DeadLetters,
}

// rank is lower for a graver kind.
func (k Kind) rank() int { return slices.Index(gravestFirst, k) }

// Severity says what a trouble means for the results, and so for the exit status of a command that
// sees the topology end.
type Severity string

// The severities.
const (
	Error       Severity = "error"       // results are missing that no level accounts for
	Withholding Severity = "withholding" // results were kept back, as the guarantee demands
	Warning     Severity = "warning"     // the results stand, at their levels
)

// Troubles are those of one topology. The ones that have a verdict come first, and otherwise the gravest.
type Troubles []Trouble

// TroublesOf returns all that a status shows.
func TroublesOf(s *control.Status) Troubles {
	all := topologyTroubles(s)
	for i := range min(len(s.Components), len(s.Stats.Components)) {
		c := componentFigures{name: s.Components[i].Name, Component: &s.Stats.Components[i], lately: s.Recent.Components[i], status: s}
		all = slices.Concat(all, c.troubles(), c.shortfall(s.Components[i].Guarantee))
	}
	slices.SortStableFunc(all, func(a, b Trouble) int { return cmp.Compare(a.place(), b.place()) })
	return all
}

func (t Trouble) place() int {
	if t.Verdict == "" {
		return len(gravestFirst) + t.Kind.rank()
	}
	return t.Kind.rank()
}

// while returns a verdict if the topology is live and its trouble is present, and otherwise none.
func while(s *control.Status, present bool, v control.Verdict) control.Verdict {
	if s.State.Ended() || !present {
		return ""
	}
	return v
}

func topologyTroubles(s *control.Status) (all Troubles) {
	add := func(kind Kind, severity Severity, v control.Verdict, format string, args ...any) {
		all = append(all, Trouble{Kind: kind, Severity: severity, Verdict: v, Text: fmt.Sprintf(format, args...)})
	}
	crashes := crashLoop(s)
	if crashes != "" {
		add(CrashLoop, Error, control.VerdictCrashLoop, "%s is in a crash loop, with %s; the latest died with: %s", s.Name, crashes, firstLine(s.Setback.Text))
	}
	switch {
	case s.Failure.Withholding():
		add(Halted, Withholding, control.VerdictFailed, "%s has halted: %s", s.Name, s.Failure.Text)
	case HasHalted(s):
		add(Halted, Error, control.VerdictFailed, "%s has halted: %s", s.Name, s.Failure.Text)
	case s.Failure != nil:
		add(Failed, Error, control.VerdictFailed, "%s has failed: %s", s.Name, firstLine(s.Failure.Text))
	case s.Waiting != "":
		add(Down, Error, control.VerdictShortOfWorkers, "%s cannot be placed: %s", s.Name, s.Waiting)
	case recovering(s) && crashes == "":
		add(Down, Error, control.VerdictShortOfWorkers, "%s is restarting workers; the latest died with: %s", s.Name, firstLine(s.Setback.Text))
	}
	if s.Stall != nil {
		add(Stalled, Error, control.VerdictStalled, "%s has been %v", s.Name, s.Stall)
	}
	if has, asked := s.Placement.Has.Total(), s.Placement.Asked.Total(); has < asked {
		add(ShortOfSlots, Warning, control.VerdictShortOfWorkers, "%s has %d of the %d slots that it asked for, and grows when there is room", s.Name, has, asked)
	}
	if s.Cut {
		remedy := ""
		if s.Checkpoint.Epoch > 0 && s.ReplacedBy == "" {
			remedy = "; 'submit --replace' resumes from its last checkpoint"
		}
		add(Cut, Error, "", "%s was stopped before it had drained, so results may be missing%s", s.Name, remedy)
	}
	for i, a := range s.Applications {
		if failure := s.Stats.Application(i).Failure; failure != "" {
			add(FailedApplication, Error, while(s, true, control.VerdictFailing), "the application %s failed: %s", a.Name, failure)
		}
	}
	return all
}

// loopDeaths is how many deaths make a crash loop.
const loopDeaths = 3

// crashLoop says how often workers have died, or returns "" if that is no loop.
func crashLoop(s *control.Status) string {
	switch rounds := deathRounds(s); {
	case s.Setback == nil || s.State.Ended():
	case s.Crashes >= loopDeaths && recovering(s):
		return fmt.Sprintf("%d crashes in a row", s.Crashes)
	case rounds >= loopDeaths:
		return fmt.Sprintf("%d restarts in the last minute", rounds)
	}
	return ""
}

// deathRounds counts the times in the last minute at which workers died. Workers that die together, as those of
// one machine do, count once.
func deathRounds(s *control.Status) (rounds int) {
	const together = 2 * time.Second
	var round time.Time
	for _, e := range s.Recent.Events {
		if e.Kind == history.WorkerDied && e.At.Sub(round) > together {
			rounds, round = rounds+1, e.At
		}
	}
	return rounds
}

// recovering reports whether a worker has died, and its replacement does not run yet.
func recovering(s *control.Status) bool {
	switch {
	case s.Setback == nil || s.State.Ended():
		return false
	case s.State == control.Submitted:
		return s.Generation == s.Setback.Worker.Generation
	case s.State == control.Starting:
		return s.Generation == s.Setback.Worker.Generation+1
	}
	return slices.ContainsFunc(s.Workers, func(w control.WorkerStatus) bool { return w.Incarnation > 0 && w.State != control.WorkerRunning })
}

// HasHalted reports whether a topology has stopped for something that a restart would only repeat.
func HasHalted(s *control.Status) bool { return s.Failure != nil && s.Failure.Halted }

// DeadLettersOf returns how many records or results a connector has refused, with a handler or without.
func DeadLettersOf(c *stats.Component) uint64 { return c.Counters["dead_letters"] }

// Err joins the troubles of a severity. It is nil if there are none.
func (all Troubles) Err(severity Severity) (err error) {
	for _, t := range all {
		if t.Severity == severity {
			err = errors.Join(err, errors.New(t.Text))
		}
	}
	return err
}

// Warnings returns the first line of each warning about a run's results. Those that only describe the present are
// left to the verdict.
func (all Troubles) Warnings() (lines []string) {
	for _, t := range all {
		if t.Severity == Warning && t.Verdict == "" {
			lines = append(lines, firstLine(t.Text))
		}
	}
	return lines
}

// Text returns a line for each trouble, for a terminal. A halt also has its remedies.
func (all Troubles) Text() (text string) {
	for _, t := range all {
		if t.Kind == Halted {
			text += table.SafeLines(t.Text, "  ") + "\n"
		} else {
			text += table.Safe(firstLine(t.Text)) + "\n"
		}
	}
	return text
}

// Headline returns the line of the gravest trouble for a list of topologies, or "" if there is none.
func (all Troubles) Headline(topology string) string {
	if len(all) == 0 {
		return ""
	}
	line := firstLine(all[0].Text)
	if all[0].Component != "" || all[0].Kind == FailedApplication { // the others begin with its name
		line = topology + ": " + line
	}
	if len(all) > 1 {
		line += fmt.Sprintf(" (and %d more; see 'gale status %s')", len(all)-1, topology)
	}
	return table.Safe(line) + "\n"
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
