package explain

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
)

// barWidth is the width of a waterfall, in characters.
const barWidth = 32

// Text returns the summary, the causes and so many roots, for a terminal.
func (x *Explanation) Text(roots int, now time.Time) string {
	var b strings.Builder
	b.WriteString(table.Safe(x.Summary) + "\n")
	if x.Missed > 0 {
		b.WriteString("\n" + table.Format(x.Causes,
			table.CountColumn("Missed", func(s Share) uint64 { return s.Missed }),
			table.Column[Share]{Title: "Because", Left: true, Cell: func(s Share) string { return s.Text }},
		))
	}
	drawn := false
	for _, r := range x.Roots[:min(roots, len(x.Roots))] {
		r.write(&b, now)
		drawn = drawn || len(r.Steps) > 0
	}
	if drawn {
		b.WriteString(legend)
	}
	return b.String()
}

const legend = "\n~ transit   . waiting   # execution   | deadline\n"

// write writes a root after an empty line. The notes stand between its sentence and its waterfall.
func (r *Root) write(b *strings.Builder, now time.Time, notes ...string) {
	fmt.Fprintf(b, "\n%s after %s", r.Outcome, table.Duration(r.Latency))
	if r.Deadline > 0 {
		fmt.Fprintf(b, ", with a deadline of %s", table.Duration(r.Deadline))
	}
	fmt.Fprintf(b, ", %v ago\n%s\n", max(now.Sub(r.At), 0).Round(time.Second), table.Safe(r.Sentence))
	if r.Contents != "" {
		notes = append(notes, "Tuple: "+r.Contents)
	}
	for _, note := range notes {
		b.WriteString(table.Safe(note) + "\n")
	}
	b.WriteString(r.waterfall())
}

func (r *Root) waterfall() string {
	type column = table.Column[Step]
	times := func(title string, of func(Step) time.Duration) column {
		return column{Title: title, Cell: func(s Step) string {
			if of(s) == 0 {
				return ""
			}
			return table.Duration(of(s))
		}}
	}
	return table.Format(r.Steps,
		column{Title: "Component", Left: true, Cell: func(s Step) string { return s.Component }},
		column{Title: "Worker", Cell: func(s Step) string { return strconv.Itoa(s.Worker) }},
		times("Transit", func(s Step) time.Duration { return s.Transit }),
		times("Wait", func(s Step) time.Duration { return s.Wait }),
		times("Run", func(s Step) time.Duration { return s.Run }),
		times("Budget", func(s Step) time.Duration { return s.Budget }),
		column{Title: "Timeline", Left: true, Cell: r.bar},
	)
}

// bar draws a step on the scale of the whole root. The deadline is on it if the root came near that.
func (r *Root) bar(s Step) string {
	whole := max(r.Steps[len(r.Steps)-1].end(), 1)
	if r.Deadline < 2*whole {
		whole = max(whole, r.Deadline)
	}
	cell := func(d time.Duration) int { return min(max(int(float64(d)/float64(whole)*barWidth+0.5), 0), barWidth) }
	bar, at := strings.Repeat(" ", cell(s.Start)), s.Start
	for i, d := range []time.Duration{s.Transit, s.Wait, s.Run} {
		at += d
		bar += strings.Repeat("~.#"[i:i+1], max(cell(at)-len(bar), 0))
	}
	bar += strings.Repeat(" ", barWidth-len(bar))
	if r.Deadline > 0 && r.Deadline <= whole {
		bar = bar[:cell(r.Deadline)] + "|" + bar[cell(r.Deadline):]
	}
	return strings.TrimRight(bar, " ")
}
