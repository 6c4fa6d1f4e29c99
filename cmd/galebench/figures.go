package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// quantile returns the least of the values that the given share of them do not exceed. There must
// be some.
func quantile[T cmp.Ordered](values []T, share float64) T {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[int(math.Ceil(share*float64(len(sorted))))-1]
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

var english = message.NewPrinter(language.English)

// whole rounds a figure, and separates its thousands.
func whole[N int | uint64 | float64](n N) string { return english.Sprintf("%.0f", float64(n)) }

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// Baseline compares Gale with plain goroutines that do the same job.
type Baseline struct {
	BarePerSecond float64 `json:"bare_per_s"`
	// Cost is how many times as fast they are.
	Cost float64 `json:"cost_over_bare"`
}

func newBaseline(barePerSecond, galePerSecond float64) *Baseline {
	return &Baseline{BarePerSecond: barePerSecond, Cost: barePerSecond / max(galePerSecond, 1)}
}

// table aligns the first column to the left, and the others to the right.
func table(rows ...[]string) string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var b strings.Builder
	for _, row := range rows {
		fmt.Fprintf(&b, "%-*s", widths[0], row[0])
		for i, cell := range row[1:] {
			fmt.Fprintf(&b, "  %*s", widths[i+1], cell)
		}
		b.WriteByte('\n')
	}
	return b.String()
}
