package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
)

// Matrix returns the rates as a table, with a row for each component and a column for each class.
func Matrix(rates []control.Rate) string {
	var components, classes []string
	cells, note := map[[2]string]string{}, ""
	for _, r := range rates {
		components, classes = append(components, r.Component), append(classes, r.Class)
		cell := table.Figure(r.PerSecond)
		switch r.Source {
		case "failed":
			cell = "failed"
		case "inferred":
			cell, note = "~"+cell, "~ is an older rate, scaled by a change that was seen elsewhere.\n"
		}
		cells[[2]string{r.Component, r.Class}] = cell
	}
	slices.Sort(classes)
	columns := []table.Column[string]{{Title: "Calls/s on one slot", Left: true, Cell: func(component string) string { return component }}}
	for _, class := range slices.Compact(classes) {
		columns = append(columns, table.Column[string]{Title: table.Safe(class), Cell: func(component string) string { return cells[[2]string{component, class}] }})
	}
	return table.Format(slices.Compact(components), columns...) + note
}

// Trial returns the line that shows the progress of a topology's benchmark.
func Trial(s *control.Status) string {
	switch trial := s.Placement.Trial; {
	case !trial.Active:
		return "moving to the chosen placement"
	case trial.Rounds == 0:
		return "measuring the current placement; this needs tuples to flow"
	default:
		return fmt.Sprintf("round %d, with %s of component and class left to measure", trial.Rounds, table.Counted(uint64(trial.Left), "combination"))
	}
}

// Steering returns the line that says whether nimbus moves a topology, and why it last did.
func Steering(p *control.Placement) string {
	line := "Nimbus moves it automatically when the gain is worth a move."
	switch {
	case p.Pinned != nil:
		line = "Nimbus does not move it automatically, since a move restarts all its tasks, and the components below are pinned."
	case p.Anchor != "":
		line = "Nimbus does not move it automatically: " + p.Anchor + "."
	}
	if p.Moves > 0 {
		line += fmt.Sprintf(" It has made %s. Reason for the latest move: %s.", table.Counted(uint64(p.Moves), "move"), p.Reason)
	}
	lines := []string{table.Safe(line)}
	for _, pinned := range p.Pinned {
		lines = append(lines, "  "+table.Safe(pinned.String()))
	}
	return strings.Join(lines, "\n") + "\n" + Share(p) + Avoidances(p.Avoided)
}

// Avoidances returns a line for each supervisor that a topology keeps off.
func Avoidances(all []control.Avoidance) string {
	var lines strings.Builder
	for _, a := range all {
		line := fmt.Sprintf("%s avoids the supervisor %s until %s, since its workers have failed there: %s",
			a.Topology, a.Supervisor, a.Until.UTC().Format("15:04:05 MST"), a.Cause)
		lines.WriteString(table.Safe(line) + "\n")
	}
	return lines.String()
}

// Share returns the line that says that a topology has fewer slots than it asked for, if it has.
func Share(p *control.Placement) string {
	if p.Asked == p.Has {
		return ""
	}
	width := func(w control.Width) string {
		return table.Counted(uint64(w.Workers), "worker") + " of " + table.Counted(uint64(w.Slots), "slot")
	}
	return fmt.Sprintf("Its share of the slots is %s. It asked for %s, and grows when there is room.\n", width(p.Has), width(p.Asked))
}
