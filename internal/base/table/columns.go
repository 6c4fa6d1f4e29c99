package table

import (
	"time"
)

// CountColumn returns a column of counts, whose cell is empty for a zero.
func CountColumn[Row any](title string, of func(Row) uint64) Column[Row] {
	return figureColumn(title, of, Count)
}

// DurationColumn returns a column of durations, whose cell is empty for a zero.
func DurationColumn[Row any](title string, of func(Row) time.Duration) Column[Row] {
	return figureColumn(title, of, Duration)
}

func figureColumn[Row any, F uint64 | time.Duration](title string, of func(Row) F, format func(F) string) Column[Row] {
	return Column[Row]{Title: title, Cell: func(row Row) string {
		if figure := of(row); figure != 0 {
			return format(figure)
		}
		return ""
	}}
}
