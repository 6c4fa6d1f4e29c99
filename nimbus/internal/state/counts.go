package state

import (
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// Count is the part of a worker's figures that goes into the log before a client sees it.
type Count struct {
	Ledger outcome.Ledger  `json:"ledger"`
	Tally  perfguard.Tally `json:"tally"`
	// Applications holds the count of each application of a pool.
	Applications []Count `json:"applications,omitempty"`
	// Spouts holds the count of each spout, by its index among the components.
	Spouts map[int]Count `json:"spouts,omitempty"`
}

// CountOf returns the count in a set of figures.
func CountOf(s *stats.Snapshot) Count {
	c := Count{Ledger: s.Ledger, Tally: s.Tally}
	for i := range s.Applications {
		c.Applications = append(c.Applications, Count{Ledger: s.Applications[i].Ledger, Tally: s.Applications[i].Tally})
	}
	for i := range s.Components {
		if r := &s.Components[i].Roots; r.Ledger != (outcome.Ledger{}) || r.Tally != (perfguard.Tally{}) {
			if c.Spouts == nil {
				c.Spouts = map[int]Count{}
			}
			c.Spouts[i] = Count{Ledger: r.Ledger, Tally: r.Tally}
		}
	}
	return c
}

// CopyTo replaces the count in a set of figures by c.
func (c Count) CopyTo(s *stats.Snapshot) {
	s.Ledger, s.Tally = c.Ledger, c.Tally
	s.Add(&stats.Snapshot{Applications: make([]stats.Application, len(c.Applications))})
	for i, a := range c.Applications {
		s.Applications[i].Ledger, s.Applications[i].Tally = a.Ledger, a.Tally
	}
	for i, spout := range c.Spouts {
		if i >= len(s.Components) {
			s.Add(&stats.Snapshot{Components: make([]stats.Component, i+1)})
		}
		s.Components[i].Roots.Ledger, s.Components[i].Roots.Tally = spout.Ledger, spout.Tally
	}
}

// figures returns a set of figures that holds only the count.
func (c Count) figures() *stats.Snapshot {
	s := new(stats.Snapshot)
	c.CopyTo(s)
	return s
}

// After reports whether c was taken later than another count of the same worker.
func (c Count) After(other Count) bool {
	events := func(c Count) uint64 { return c.Ledger.Emitted + c.Ledger.Settled() + c.Tally.Stragglers }
	return events(c) > events(other) || events(c) == events(other) && c.Tally.Shortfall > other.Tally.Shortfall+0.5
}

// Count returns the sum of all that the log holds for t's past and present workers.
func (t *Topology) Count() Count {
	sum := CountOf(&t.PastStats).figures()
	for i := 0; t.Placed() && i < len(t.Workers); i++ {
		sum.Add(t.Workers[i].Count.figures())
	}
	return CountOf(sum)
}

// RecordCounts keeps workers' counts, so that no later leader works with lower ones.
type RecordCounts struct {
	Counts []WorkerCount `json:"counts"`
}

// WorkerCount is a count with its worker.
type WorkerCount struct {
	Worker control.WorkerID `json:"worker"`
	Count
}

func (c RecordCounts) apply(s *Cluster) (changed bool) {
	for _, count := range c.Counts {
		if w := s.Worker(count.Worker); w != nil && count.After(w.Count) {
			w.Count, changed = count.Count, true
		}
	}
	return changed
}
