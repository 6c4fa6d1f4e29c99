package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/examples/mobile/internal/milan"
)

// document is all that a run prints. A withheld one has neither Days nor Overall.
type document struct {
	Synthetic bool      `json:"synthetic"`
	Days      []summary `json:"days,omitzero"`
	Overall   *summary  `json:"overall,omitzero"`
	*gale.Report
}

func (j *job) print(w io.Writer, r *gale.Report, asJSON bool) error {
	err := j.write(w, r, asJSON)
	if err == nil && j.answer.verdict.Withheld && r.Withheld == 0 { // Gale has judged the blocks, and the ranker their rows
		return fmt.Errorf("%w: too few rows are in the answer", gale.ErrWithheld)
	}
	return err
}

func (j *job) write(w io.Writer, r *gale.Report, asJSON bool) error {
	j.progress.clear()
	verdict := j.answer.verdict
	if !verdict.Last || verdict.Running {
		return errors.New("the ranking did not arrive")
	}
	report := *r
	report.Level = verdict.Level
	doc := document{Synthetic: j.synthetic, Report: &report}
	if !verdict.Withheld {
		days, all := j.answer.summaries()
		doc.Days, doc.Overall = days, &all
	}
	if asJSON {
		j.warn(os.Stderr, doc)
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(doc)
	}

	out := bufio.NewWriter(w)
	if doc.Synthetic {
		fmt.Fprint(out, "These rows are synthetic. Name files to rank real ones.\n\n")
	}
	if doc.Drained {
		fmt.Fprintf(out, "Interrupted: this covers only %s of the input.\n\n", j.coverage(r))
	}
	switch {
	case verdict.Withheld:
		fmt.Fprintf(out, "%s\n\n", j.whyWithheld(doc.Level))
	case !verdict.Last: // as when a newer version has taken over
		fmt.Fprint(out, "This run has given no answer.\n\n")
	case len(doc.Days) == 0:
		fmt.Fprint(out, "There is no activity to rank.\n\n")
	default:
		writeBusiest(out, doc)
		writeDays(out, doc)
	}
	if _, err := report.WriteTo(out); err != nil {
		return err
	}
	return out.Flush()
}

// coverage says how much an interrupted run has read. Its ledger lacks the rows of earlier runs.
func (j *job) coverage(r *gale.Report) string {
	if r.Uncounted || j.block > 0 || !j.progress.fromStart.Load() {
		return "the beginning"
	}
	return fmt.Sprintf("the first %s rows", count(r.Outcomes.Emitted))
}

// warn says what a person who pipes the JSON elsewhere should still see.
func (j *job) warn(w io.Writer, doc document) {
	for _, badRow := range doc.Component("splitter").Errors {
		fmt.Fprintln(w, milan.Printable(badRow))
	}
	if doc.Overall == nil {
		fmt.Fprintln(w, j.whyWithheld(doc.Level))
	}
}

func (j *job) whyWithheld(level float64) string {
	return fmt.Sprintf("The answer is withheld: its level, %v%%, is under the guarantee of %v%%. "+
		"A lower --guarantee releases it.", percent(level), j.guarantee)
}

// percent rounds down, so that a level does not seem to be more than it is.
func percent(level float64) float64 { return math.Floor(level*1e6+1e-6) / 1e4 }

func writeBusiest(w io.Writer, doc document) {
	period := doc.Days[0].Day
	if last := doc.Days[len(doc.Days)-1].Day; last != period {
		period += " to " + last
	}
	top := &doc.Overall.Top
	rows := [][]string{{"Rank", "  Cell", "SMS", "  Cell", "Calls", "  Cell", "Internet"}}
	for i := range max(len(top.SMS), len(top.Calls), len(top.Internet)) {
		row := []string{fmt.Sprint(i + 1)}
		for activity := range milan.Activity(milan.Activities) {
			if cells := *top.of(activity); i < len(cells) {
				row = append(row, fmt.Sprint("  ", cells[i].Cell), amount(cells[i].Value))
			} else {
				row = append(row, "", "")
			}
		}
		rows = append(rows, row)
	}
	fmt.Fprintln(w, "Busiest cells,", period)
	writeTable(w, 0, rows)
}

func writeDays(w io.Writer, doc document) {
	rows := [][]string{{"Day", "Major", "SMS", "Calls", "Internet", "  Its busiest cell"}}
	add := func(day string, s *summary) {
		row, busiest := []string{day, s.Major}, ""
		for activity := range milan.Activity(milan.Activities) {
			row = append(row, amount(*s.Totals.of(activity)))
			if activity.String() == s.Major {
				busiest = fmt.Sprint((*s.Top.of(activity))[0].Cell)
			}
		}
		rows = append(rows, append(row, busiest))
	}
	for i := range doc.Days {
		add(doc.Days[i].Day, &doc.Days[i])
	}
	if len(doc.Days) > 1 {
		add("all days", doc.Overall)
	}
	writeTable(w, 2, rows)
}

// writeTable aligns the first labels columns to the left, and the rest to the right.
func writeTable(w io.Writer, labels int, rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, text := range row {
			widths[i] = max(widths[i], len(text))
		}
	}
	for i := range labels {
		widths[i] = -widths[i]
	}
	for _, row := range rows {
		var line strings.Builder
		for i, text := range row {
			fmt.Fprintf(&line, "%*s  ", widths[i], text)
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
	fmt.Fprintln(w)
}

var english = message.NewPrinter(language.English)

func count(n uint64) string { return english.Sprintf("%d", n) }

// amount has two decimals, unless those would show a little as none.
func amount(v float64) string {
	if v > 0 && v < 0.01 {
		return fmt.Sprintf("%.2g", v)
	}
	return english.Sprintf("%.2f", v)
}
