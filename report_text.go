package gale

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/queueing"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/outcome"
)

// WriteTo prints the report for people: the level, the ledger, the latency, the same for each spout if
// there are several, each component's length, budget, misses and first errors, and the queueing figures.
// It leaves out what is zero throughout, and the warnings.
// The layout may change; programs should read the fields or the JSON.
func (r *Report) WriteTo(w io.Writer) (int64, error) {
	sections := []string{r.headline(), r.ledger(), r.times(), r.spouts(), r.applications(), r.components(), view.Queueing((*queueing.Figures)(r.Queueing)), r.totals(), r.errors()}
	n, err := io.WriteString(w, strings.Join(slices.DeleteFunc(sections, func(s string) bool { return s == "" }), "\n"))
	return int64(n), err
}

func (r *Report) headline() string {
	if r.Halted != "" {
		cause, _, _ := strings.Cut(r.Halted, "\n")
		return "Halted: " + table.Safe(cause) + "\n" + view.HaltNote
	}
	line := "No roots"
	if n := r.Outcomes.Emitted; n > 0 {
		line = fmt.Sprintf("Level %s over %s", table.Percent(r.Level), table.Counted(n, "root"))
	}
	if r.Elapsed > 0 {
		line += " in " + table.Duration(r.Elapsed)
	}
	if r.Uncounted {
		line += ", and an unknown number more were lost"
	}
	switch {
	case r.Cut:
		line += ", stopped before it had drained"
	case r.Drained:
		line += ", drained before the input ended"
	}
	return line + "\n"
}

func (r *Report) ledger() string {
	type line struct {
		name  string
		roots uint64
	}
	var lines []line
	for o := outcome.Complete; o <= outcome.Lost; o++ {
		if o == outcome.Expired {
			lines = append(lines, line{"expired", r.Outcomes.Expired - r.Foreseen}, line{"expired (foreseen)", r.Foreseen})
		} else {
			lines = append(lines, line{o.String(), r.Outcomes.Count(o)})
		}
	}
	lines = append(lines, line{"in flight", r.Outcomes.InFlight()})
	return table.Format(slices.DeleteFunc(lines, func(l line) bool { return l.roots == 0 }),
		table.Column[line]{Title: "Outcome", Left: true, Cell: func(l line) string { return l.name }},
		table.CountColumn("Roots", func(l line) uint64 { return l.roots }),
		table.Column[line]{Title: "Share", Cell: func(l line) string {
			return table.Percent(float64(l.roots) / float64(r.Outcomes.Emitted))
		}},
	)
}

func (r *Report) times() string {
	type line struct {
		name string
		Percentiles
	}
	lines := []line{{"latency", r.Latency}, {"release wait", r.ReleaseWait}}
	column := func(title string, of func(line) time.Duration) table.Column[line] {
		return table.Column[line]{Title: title, Cell: func(l line) string { return table.Duration(of(l)) }}
	}
	return table.Format(slices.DeleteFunc(lines, func(l line) bool { return l.Max == 0 }),
		table.Column[line]{Title: "Time", Left: true, Cell: func(l line) string { return l.name }},
		column("p50", func(l line) time.Duration { return l.P50 }),
		column("p90", func(l line) time.Duration { return l.P90 }),
		column("p99", func(l line) time.Duration { return l.P99 }),
		column("p99.9", func(l line) time.Duration { return l.P999 }),
		column("max", func(l line) time.Duration { return l.Max }),
	)
}

func (r *Report) components() string {
	type row = ComponentReport
	columns := []table.Column[row]{
		{Title: "Component", Left: true, Cell: func(c row) string { return c.Name }},
		table.CountColumn("Tasks", func(c row) uint64 { return uint64(c.Tasks) }),
		table.CountColumn("Calls", func(c row) uint64 { return c.Calls }),
		table.CountColumn("Batches", func(c row) uint64 { return c.Batches }),
		table.CountColumn("Emitted", func(c row) uint64 { return c.Emitted }),
		table.CountColumn("Keys", func(c row) uint64 { return c.Keys }),
		table.DurationColumn("Length", func(c row) time.Duration { return c.Length }),
		table.DurationColumn("Budget", func(c row) time.Duration { return c.Budget }),
		table.CountColumn("Overruns", func(c row) uint64 { return c.Overruns }),
	}
	for o := outcome.Late; o <= outcome.Lost; o++ {
		title := strings.ToUpper(o.String()[:1]) + o.String()[1:]
		columns = append(columns, table.CountColumn(title, func(c row) uint64 { return c.Misses.Count(o) }))
	}
	return table.Format(r.Components, append(columns,
		table.CountColumn("Retries", func(c row) uint64 { return c.Retries }),
		table.CountColumn("Hedges", func(c row) uint64 { return c.Hedges }),
		table.CountColumn("Won", func(c row) uint64 { return c.HedgesWon }),
		table.CountColumn("Cancelled", func(c row) uint64 { return c.Cancelled }),
		table.CountColumn("Hung", func(c row) uint64 { return c.Hung }),
		table.CountColumn("Spoiled", func(c row) uint64 { return c.Spoiled }),
		table.CountColumn("Withheld", func(c row) uint64 { return c.Withheld }),
		table.CountColumn("Unwritten", func(c row) uint64 { return c.Unwritten }),
	)...)
}

func (r *Report) totals() (text string) {
	for _, c := range r.Components {
		for _, name := range slices.Sorted(maps.Keys(c.Counters)) {
			if n := c.Counters[name]; n > 0 {
				text += fmt.Sprintf("%s of %s: %s\n", table.Safe(name), table.Safe(c.Name), table.Count(n))
			}
		}
	}
	if r.Released+r.Withheld+r.Unwritten > 0 {
		text += fmt.Sprintf("Shadowed results: %s released, %s withheld", table.Count(r.Released), table.Count(r.Withheld))
		if r.Unwritten > 0 {
			text += ", " + table.Count(r.Unwritten) + " unwritten"
		}
		text += "\n"
	}
	if r.NATS != (Traffic{}) {
		text += fmt.Sprintf("Tuples over NATS: %s extended, %s timing, %s performance\n",
			table.Count(r.NATS.Extended), table.Count(r.NATS.Timing), table.Count(r.NATS.Performance))
	}
	return text
}

func (r *Report) errors() (text string) {
	for _, c := range r.Components {
		if len(c.Errors) > 0 {
			text += fmt.Sprintf("First errors of %s\n", table.Safe(c.Name))
		}
		for _, e := range c.Errors {
			text += "  " + table.SafeLines(e, "    ") + "\n"
		}
	}
	return text
}

// spouts returns the table of the spouts, unless that would only repeat the totals.
func (r *Report) spouts() string {
	if len(r.Spouts) < 2 {
		return ""
	}
	var rows []view.Spout
	for _, s := range r.Spouts {
		rows = append(rows, view.Spout{Name: s.Name, Level: s.Level, Outcomes: s.Outcomes, P50: s.Latency.P50, P99: s.Latency.P99})
	}
	return view.SpoutTable(rows)
}

func (r *Report) applications() string {
	var rows []view.Application
	for _, a := range r.Applications {
		row := view.Application{Name: a.Name, Level: a.Level, Outcomes: a.Outcomes}
		if a.Failure != "" {
			row.State = control.Failed
		}
		rows = append(rows, row)
	}
	return view.ApplicationTable(rows)
}
