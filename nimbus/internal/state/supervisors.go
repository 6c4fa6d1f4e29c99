package state

import (
	"time"

	"github.com/gale-stream/gale/internal/control"
)

// Offer is what a supervisor says of itself.
type Offer struct {
	Host     control.Host `json:"host"`
	Slots    int          `json:"slots"`
	Platform string       `json:"platform,omitempty"`
	Protocol int          `json:"protocol,omitempty"`
	Leaving  bool         `json:"leaving,omitempty"`
	control.Hardware
}

// Supersedes reports whether o comes from a later run of the supervisor than old, or is the first to say
// that it is leaving.
func (o Offer) Supersedes(old Offer) bool {
	return o.Host.Boot > old.Host.Boot || o.Host == old.Host && o.Leaving && !old.Leaving
}

// Supervisor is a supervisor that has joined, and is taken to be alive.
type Supervisor struct {
	Offer
	// Revision is the cluster's revision when the supervisor's orders last changed.
	Revision uint64 `json:"revision"`
}

// Joined reports whether this very run of a supervisor is a member.
func (s *Cluster) Joined(h control.Host) bool {
	supervisor := s.Supervisors[h.Name]
	return supervisor != nil && supervisor.Host == h
}

// Leaving reports whether a member has asked for its work to be moved.
func (s *Cluster) Leaving(h control.Host) bool { return s.Joined(h) && s.Supervisors[h.Name].Leaving }

// reviseOrders notes that a supervisor's orders have changed.
func (s *Cluster) reviseOrders(h control.Host) {
	if s.Joined(h) {
		s.Supervisors[h.Name].Revision = s.Revision
	}
}

// reviseOrdersFor notes that the orders of all of t's supervisors have changed.
func (s *Cluster) reviseOrdersFor(t *Topology) {
	for i := range t.Workers {
		s.reviseOrders(t.Workers[i].Host)
	}
}

// Join admits a supervisor, in place of an earlier one with its name, or notes that it is leaving.
type Join struct{ Offer }

func (c Join) apply(s *Cluster) bool {
	if old := s.Supervisors[c.Host.Name]; old != nil && !c.Supersedes(old.Offer) {
		return false
	}
	s.Supervisors[c.Host.Name] = &Supervisor{Offer: c.Offer, Revision: s.Revision}
	return true
}

// Leave removes a supervisor that has fallen silent. Unless it had said that it was leaving, that is a loss.
type Leave struct {
	Host control.Host `json:"host"`
	At   time.Time    `json:"at,omitzero"`
}

func (c Leave) apply(s *Cluster) bool {
	if !s.Joined(c.Host) {
		return false
	}
	if !s.Leaving(c.Host) && !c.At.IsZero() {
		if s.Losses == nil {
			s.Losses = map[string]Losses{}
		}
		s.Losses[c.Host.Name] = Losses{s.Losses[c.Host.Name].Count + 1, c.At}
	}
	delete(s.Supervisors, c.Host.Name)
	return true
}

// A supervisor is flapping once it has been lost FlappingLosses times, with less than FlappingPeriod between
// one loss and the next. Its losses are cleared when that period has passed since the last.
const (
	FlappingLosses = 3
	FlappingPeriod = time.Minute
)

// Losses counts how often a supervisor has gone without saying that it was leaving.
type Losses struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

// Flapping reports whether a supervisor has been lost too often to be given work.
func (s *Cluster) Flapping(name string) bool { return s.Losses[name].Count >= FlappingLosses }

// ClearLosses forgets a supervisor's losses.
type ClearLosses struct {
	Name string `json:"name"`
}

func (c ClearLosses) apply(s *Cluster) bool {
	_, lost := s.Losses[c.Name]
	delete(s.Losses, c.Name)
	if len(s.Losses) == 0 {
		s.Losses = nil
	}
	return lost
}
