package health

import (
	"cmp"
	"fmt"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/explain"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/perfguard"
)

// componentFigures are those of one component, with the status that they are part of.
type componentFigures struct {
	*stats.Component
	// lately counts only the last minute.
	lately history.Component
	name   string
	status *control.Status
}

func (c componentFigures) troubles() (all Troubles) {
	add := func(kind Kind, severity Severity, n uint64, format string, args ...any) {
		if n > 0 {
			all = append(all, Trouble{Kind: kind, Severity: severity, Verdict: c.verdict(kind), Component: c.name, Count: n, Text: fmt.Sprintf(format, args...)})
		}
	}
	if c.Outage != "" {
		all = append(all, c.outage())
	}
	if c.Awaits != "" && !c.status.State.Ended() {
		all = append(all, Trouble{Kind: Loading, Severity: Warning, Component: c.name, Text: fmt.Sprintf(
			"no input yet at %q: it waits until the spouts of the table %q have ended, or reported a lag of 0", c.name, c.Awaits)})
	}
	add(Withheld, Withholding, c.Withheld, "withheld results at %q: %s of %s missed the guarantee",
		c.name, table.Count(c.Withheld), table.Count(c.Withheld+c.Released))
	add(Stragglers, Warning, c.Stragglers, "stragglers at %q: %s came too late for a window, and no bolt reads them",
		c.name, c.soFar(c.Stragglers))
	failed, lost := c.ownMisses()
	if dead := DeadLettersOf(c.Component); dead > failed { // a spout's failed records are dead letters too
		add(DeadLetters, Warning, dead, "dead letters at %q: %s", c.name, c.soFar(dead))
	}
	if HasHalted(c.status) { // the rest would be the halt's own cause, and the work that it has interrupted
		return all
	}
	if c.status.State.Ended() { // until then results always wait for their epoch
		add(Unwritten, Error, c.Unwritten, "unwritten results at %q: %s had not been written when it stopped", c.name, table.Count(c.Unwritten))
	}
	add(Spoiled, Error, c.Spoiled, "%q failed in Tick, EndEpoch, a shadowed write or other work without a root, in %s of its calls%s", c.name, table.Count(c.Spoiled), c.firstError())
	add(FailedRecords, Warning, failed, "failed records at %q: %s could not be decoded or sent on%s", c.name, c.soFar(failed), c.firstError())
	if lost > 0 || c.Roots.Tally.Uncounted {
		all = append(all, c.loss(lost))
	}
	return all
}

// verdict returns what a trouble that is counted over the topology's life says of the last minute.
func (c componentFigures) verdict(kind Kind) control.Verdict {
	return cmp.Or(
		while(c.status, kind == Withheld && c.lately.Withheld > 0, control.VerdictWithholding),
		while(c.status, kind == Spoiled && c.lately.Spoiled > 0, control.VerdictFailing),
	)
}

// shortfall returns the trouble of a spout whose roots of the last minute have missed its guarantee. Not even a
// guarantee of 0 is met by missing every root.
func (c componentFigures) shortfall(guarantee float64) Troubles {
	ledger, tally := c.lately.Roots.Ledger, c.lately.Roots.Tally
	missed := ledger.Settled() - ledger.Complete - ledger.Partial
	var text string
	switch {
	case c.status.State.Ended():
		return nil
	case missed > 0 && missed == ledger.Settled() && !tally.Uncounted:
		text = fmt.Sprintf("every root of the last minute has missed, %s in all", table.Count(missed))
	case perfguard.Meets(tally.Bound(), guarantee):
		return nil
	case tally.Uncounted:
		text = "an unknown number of roots were lost in the last minute, in the source or with the spout's worker"
	default:
		text = fmt.Sprintf("level %s in the last minute, against %s; %s of %s missed",
			table.Percent(tally.Level()), table.Percent(guarantee), table.Count(missed), table.Counted(ledger.Settled(), "root"))
	}
	t := Trouble{
		Kind: BelowGuarantee, Severity: Warning, Verdict: control.VerdictBelowGuarantee, Component: c.name, Count: missed,
		Text: fmt.Sprintf("below the guarantee at %q: %s", c.name, text),
	}
	if s := c.status; s.Spec != nil {
		if headline := explain.Of(s.Spec, &s.Stats).Headline; headline != "" {
			t.Symptom = t.Text
			t.Text += "; the topology misses mainly because " + headline
		}
	}
	return Troubles{t}
}

func (c componentFigures) outage() Trouble {
	t := Trouble{Kind: Outage, Severity: Error, Component: c.name, Count: c.Unwritten}
	isSpout := c.Roots.Tasks > 0
	t.Verdict = cmp.Or(while(c.status, isSpout, control.VerdictSourceDown), while(c.status, true, control.VerdictSinkDown))
	// A halt alone decides the exit status. A source's outage leaves no result missing: nothing was read.
	if HasHalted(c.status) || isSpout && c.status.State.Ended() {
		t.Severity = Warning
	}
	waiting := ""
	if c.Unwritten > 0 && !c.status.State.Ended() {
		waiting = ", with " + table.Counted(c.Unwritten, "result") + " unwritten"
	}
	t.Text = fmt.Sprintf("outage at %q%s: %s", c.name, waiting, c.Outage)
	return t
}

// ownMisses counts the roots that a spout has itself failed and lost. Other components have no roots.
func (c componentFigures) ownMisses() (failed, lost uint64) {
	return min(c.Misses.Failed, c.Roots.Ledger.Failed), min(c.Misses.Lost, c.Roots.Ledger.Lost)
}

// loss describes a spout's lost records. A loss in the source always records an error, and a worker's death does
// not.
func (c componentFigures) loss(lost uint64) Trouble {
	count := c.soFar(lost)
	switch uncounted := c.Roots.Tally.Uncounted; {
	case uncounted && lost == 0:
		count = "an unknown number"
	case uncounted:
		count = table.Count(lost) + " and an unknown number more"
	}
	where := "before they were read"
	switch s := c.status; {
	case len(c.Errors) == 0:
		where = "when the spout was stopped"
	case s.Restarts > 0 || s.Cut || s.Failure != nil:
		where += ", or when the spout was stopped"
	}
	return Trouble{
		Kind: LostRecords, Severity: Warning, Component: c.name, Count: lost,
		Text: fmt.Sprintf("lost records at %q: %s went missing %s%s", c.name, count, where, c.firstError()),
	}
}

// soFar writes a count, and says so if it may still grow.
func (c componentFigures) soFar(n uint64) string {
	if c.status.State.Ended() {
		return table.Count(n)
	}
	return table.Count(n) + " so far"
}

func (c componentFigures) firstError() string {
	if len(c.Errors) == 0 {
		return ""
	}
	return "; its first error: " + c.Errors[0]
}
