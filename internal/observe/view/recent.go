package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/health"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/outcome"
)

// Recent is the JSON of the roots that have ended in the last minute.
type Recent struct {
	// Span is shorter than a minute just after a start or a change of leader.
	Span     time.Duration  `json:"span_ns"`
	Level    float64        `json:"level"`
	Outcomes outcome.Ledger `json:"outcomes"`
	// Uncounted is set if an unknown number were lost in that time. The level is then 0.
	Uncounted bool `json:"uncounted,omitempty"`
}

// RecentOf returns the last minute of a topology, or nil if no root has ended in it.
func RecentOf(s *control.Status) *Recent { return recentOf(s.Recent.Span, s.Recent.Roots) }

func recentOf(span time.Duration, r history.Roots) *Recent {
	if r.Tally.Roots == 0 && !r.Tally.Uncounted {
		return nil
	}
	return &Recent{Span: span, Level: r.Tally.Bound(), Outcomes: r.Ledger, Uncounted: r.Tally.Uncounted}
}

// Cell returns the level for a table, or "" if r is nil.
func (r *Recent) Cell() string {
	if r == nil {
		return ""
	}
	return LevelCell(r.Level, r.Uncounted)
}

// LevelCell writes a level for a table. One that is 0 only for want of a count is not written as a figure.
func LevelCell(level float64, uncounted bool) string {
	if uncounted {
		return "unknown"
	}
	return table.Percent(level)
}

// levelNote says why the level of a topology's whole life is 0 whatever its roots have done, or returns "".
func levelNote(s *control.Status) string {
	switch {
	case health.HasHalted(s):
		return strings.TrimSpace(HaltNote)
	case s.Stats.Tally.Uncounted:
		return fmt.Sprintf("An unknown number more were lost, in a source or with a spout's worker. So the level since the start is unknown, "+
			"and counts as 0. The roots that were counted have a level of %s.", table.Percent(s.Stats.Tally.Level()))
	}
	return ""
}
