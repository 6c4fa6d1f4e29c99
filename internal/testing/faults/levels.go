package faults

import (
	"fmt"
	"math"
	"slices"
)

// levels checks each level that a shadowed sink was told against the share of the work that was truly done.
//
// The oracle does not know where epochs were cut. But a result must speak for some events, as far as can be
// told from what it holds, and its share of those is an upper bound of the true one.
func (o *oracle) levels() string {
	if o.Sink.Shadow == 0 {
		return ""
	}
	if o.Aggregate == Windows {
		return o.windowLevels()
	}
	// An epoch's events need not follow each other in their partition if they have priorities and no positions,
	// or are repeated, or were meant for a dead task and have joined its successor's first epoch.
	ordered := (o.Source.Resumes || !o.Source.Ranked) && (o.exact || o.Aggregate == Totals && !o.Source.AtLeastOnce)
	for rest := o.Rows; len(rest) > 0 && o.Sink.Tasks == 1 && ordered; {
		n := slices.IndexFunc(append(slices.Clip(rest), Written{}), func(row Written) bool { return row.Batch != rest[0].Batch })
		if text := o.overstates(rest[:n], o.spannedBy(rest[:n])); text != "" {
			return text
		}
		rest = rest[n:]
	}
	if o.Aggregate == Totals && (o.Sink.Tasks == 1 || o.exact) {
		return o.overstates(o.results, o.input)
	}
	return ""
}

// spannedBy returns the events that the rows of one epoch speak for at least.
func (o *oracle) spannedBy(rows []Written) (events []ID) {
	first, last := map[int]int{}, map[int]int{}
	for id := range timesIn(rows) {
		if least, ok := first[id.Partition]; !ok || id.Offset < least {
			first[id.Partition] = id.Offset
		}
		last[id.Partition] = max(last[id.Partition], id.Offset)
	}
	if o.Aggregate == Totals {
		clear(first)
	}
	for partition := range last {
		for offset := first[partition]; offset <= last[partition]; offset++ {
			events = append(events, ID{partition, offset})
		}
	}
	return events
}

func (o *oracle) overstates(rows []Written, events []ID) string {
	if len(rows) == 0 {
		return ""
	}
	var done float64
	present, shown := timesIn(rows), map[int]bool{}
	for _, row := range rows {
		shown[row.Key] = true
	}
	for _, id := range events {
		// A running total whose row went with a dead worker may be whole, and says nothing against the others.
		if unseen := !o.exact && !shown[id.Key()] && !rows[0].Final; present[id] > 0 || unseen {
			done += o.worth(id)
		}
	}
	for _, row := range rows {
		if share := done / float64(len(events)); row.Level > share+1e-9 {
			return fmt.Sprintf("a row written at %s has the level %.4f, and its epoch holds %d of %d events, a share of %.4f",
				row.At.Format("15:04:05.000"), row.Level, len(present), len(events), share)
		}
	}
	return ""
}

// worth returns the level of an event that has come through all stages.
func (o *oracle) worth(id ID) float64 {
	partial := 0.0
	for _, s := range o.Stages {
		if s.Partial {
			partial++
		}
	}
	return math.Pow(id.Achieved(), partial)
}

// windowLevels checks that a window at level 1 lacks nothing.
func (o *oracle) windowLevels() string {
	for _, row := range o.Rows {
		for _, id := range o.input {
			belongs := id.Key() == row.Key && id.Time().Truncate(windowLength).Equal(row.Window)
			if belongs && row.Level == 1 && o.Source.Resumes && (!slices.Contains(row.Events, id) || o.worth(id) < 1) {
				return fmt.Sprintf("%+v is at level 1, though %v is not wholly in it", row, id)
			}
		}
	}
	return ""
}
