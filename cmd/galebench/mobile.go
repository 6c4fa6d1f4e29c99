package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/gale-stream/gale/outcome"
)

// mobileAnswer is what "mobile --json" prints.
type mobileAnswer struct {
	Days     []mobilePeriod        `json:"days"`
	Overall  *mobilePeriod         `json:"overall"`
	Level    float64               `json:"level"`
	Latency  struct{ P50 float64 } `json:"latency_ms"`
	Outcomes outcome.Ledger        `json:"outcomes"`
}

type mobilePeriod struct {
	Day    string                  `json:"day"`
	Major  string                  `json:"major"`
	Totals map[string]float64      `json:"totals"`
	Top    map[string][]rankedCell `json:"top"`
}

func (m *mobileAnswer) withheld() bool { return m.Overall == nil && m.Level < paperGuarantee }

// check returns the first difference from the sequential program's answer.
func (m *mobileAnswer) check(want *reference) error {
	switch {
	case m.Outcomes.InFlight() != 0:
		return fmt.Errorf("its ledger, %+v, does not balance", m.Outcomes)
	case m.withheld():
		return nil
	case m.Overall == nil:
		return fmt.Errorf("it has no answer, at level %v", m.Level)
	case m.Level < 1:
		return m.Overall.checkPart(want.overall)
	case len(m.Days) != len(want.days):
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

// checkPart checks an answer that lacks some rows.
func (m *mobilePeriod) checkPart(want *period) error {
	exceeds := func(got, want float64) bool { return got > want && !near(got, want) }
	for a, name := range activities {
		if exceeds(m.Totals[name], want.totals[a]) {
			return fmt.Errorf("the total of %s is %v, and that of all rows %v", name, m.Totals[name], want.totals[a])
		}
		for _, got := range m.Top[name] {
			if exceeds(got.Value, want.cells[got.Cell][a]) {
				return fmt.Errorf("%s has %+v, and all rows give that cell %v", name, got, want.cells[got.Cell][a])
			}
		}
	}
	return nil
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(a, b) }
