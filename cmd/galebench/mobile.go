package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/gale-stream/gale/outcome"
)

// mobileAnswer is what "mobile --json" prints.
type mobileAnswer struct {
	Days     []mobilePeriod `json:"days"`
	Overall  mobilePeriod   `json:"overall"`
	Outcomes outcome.Ledger `json:"outcomes"`
}

type mobilePeriod struct {
	Day    string                  `json:"day"`
	Major  string                  `json:"major"`
	Totals map[string]float64      `json:"totals"`
	Top    map[string][]rankedCell `json:"top"`
}

// check returns the first difference from the sequential program's answer.
func (m *mobileAnswer) check(want *reference) error {
	if m.Outcomes.Emitted != want.rows || m.Outcomes.InFlight() != 0 {
		return fmt.Errorf("there are %d rows, and its ledger is %+v", want.rows, m.Outcomes)
	}
	if len(m.Days) != len(want.days) {
		return fmt.Errorf("it has %d days, not %d", len(m.Days), len(want.days))
	}
	for i, day := range m.Days {
		if want.days[day.Day] == nil || (i > 0 && day.Day <= m.Days[i-1].Day) {
			return fmt.Errorf("the day %.40q is out of place", day.Day)
		}
		if err := day.check(want.days[day.Day]); err != nil {
			return fmt.Errorf("on %.40q, %w", day.Day, err)
		}
	}
	if err := m.Overall.check(want.overall); err != nil {
		return fmt.Errorf("over all days, %w", err)
	}
	return nil
}

// check lets cells whose sums differ only by rounding come in either order: mobile adds exactly,
// and the sequential program does not.
func (m *mobilePeriod) check(want *period) error {
	if a := slices.Index(activities[:], m.Major); a < 0 || !near(want.totals[a], slices.Max(want.totals[:])) {
		return fmt.Errorf("%.40q is not the major activity", m.Major)
	}
	for a, name := range activities {
		if !near(m.Totals[name], want.totals[a]) {
			return fmt.Errorf("the total of %s is %v, not %v", name, m.Totals[name], want.totals[a])
		}
		top := m.Top[name]
		if len(top) != len(want.top[a]) {
			return fmt.Errorf("%d cells are ranked in %s, not %d", len(top), name, len(want.top[a]))
		}
		for i, got := range top {
			again := slices.ContainsFunc(top[:i], func(c rankedCell) bool { return c.Cell == got.Cell })
			if again || !near(got.Value, want.top[a][i].Value) || !near(got.Value, want.cells[got.Cell][a]) {
				return fmt.Errorf("rank %d in %s is %+v, not %+v", i+1, name, got, want.top[a][i])
			}
		}
	}
	return nil
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(a, b) }
