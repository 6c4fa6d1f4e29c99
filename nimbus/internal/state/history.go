package state

import (
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/history"
)

// RecordPoints adds a point to the history of some topologies, which may have ended.
type RecordPoints struct {
	Points map[control.ID]history.Entry `json:"points"`
}

func (c RecordPoints) apply(s *Cluster) (changed bool) {
	for id, entry := range c.Points {
		if t := s.Topologies[id]; t != nil && t.History.Append(entry) {
			changed = true
		}
	}
	return changed
}

// RecordTotals takes a reading of a topology's counters before a scrape is answered, so that no later answer of any
// leader has lower ones.
type RecordTotals struct {
	ID      control.ID     `json:"id"`
	Reading history.Totals `json:"reading"`
}

func (c RecordTotals) apply(s *Cluster) bool {
	t := s.Topologies[c.ID]
	if t == nil || !t.Meter.Differs(&c.Reading) {
		return false
	}
	t.Meter.Read(c.Reading)
	return true
}
