// Package table writes figures and users' text for people to read on a terminal.
package table

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Column is one column of a table.
type Column[Row any] struct {
	Title string
	// Cell returns the text of a row, on one line, or "" if it has nothing to show.
	Cell func(Row) string
	// Left aligns the column as text, and not as figures.
	Left bool
}

// Format returns the rows under the columns' titles, aligned. It leaves out the columns in which no
// row has anything to show, and puts a dash in the other empty cells. Cells are made [Safe].
func Format[Row any](rows []Row, columns ...Column[Row]) string {
	lines := make([]string, 1+len(rows))
	for _, c := range columns {
		cells := []string{c.Title}
		for _, row := range rows {
			cells = append(cells, Safe(c.Cell(row)))
		}
		if !slices.ContainsFunc(cells[1:], func(cell string) bool { return cell != "" }) {
			continue
		}
		width := 1
		for _, cell := range cells {
			width = max(width, utf8.RuneCountInString(cell))
		}
		for i, cell := range cells {
			if cell == "" && i > 0 {
				cell = "-"
			}
			if gap := strings.Repeat(" ", width-utf8.RuneCountInString(cell)); c.Left {
				lines[i] += cell + gap + "  "
			} else {
				lines[i] += gap + cell + "  "
			}
		}
	}
	if lines[0] == "" {
		return ""
	}
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}
