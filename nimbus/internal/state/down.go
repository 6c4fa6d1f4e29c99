package state

import (
	"slices"
	"time"
)

// A supervisor that was lost is listed until it comes back, for at most keepDown. At most the latest maxDown are listed.
const (
	keepDown = 24 * time.Hour
	maxDown  = 256
)

// DownSupervisor is a supervisor that has gone without saying that it was leaving.
type DownSupervisor struct {
	Offer
	Since time.Time `json:"since"`
}

// StillDown returns a copy of the list of supervisors that are down, without those that have been for too long.
func (s *Cluster) StillDown(now time.Time) (down []DownSupervisor) {
	for _, d := range s.Down {
		if now.Sub(d.Since) < keepDown {
			down = append(down, d)
		}
	}
	return down
}

// downAfter returns the list of supervisors that are down, as it will be after a command.
func (s *Cluster) downAfter(c Command, now time.Time) []DownSupervisor {
	switch c := c.(type) {
	case Join:
		return slices.Concat(slices.DeleteFunc(s.StillDown(now), func(d DownSupervisor) bool { return d.Host.Name == c.Host.Name }))
	case Leave:
		if s.Joined(c.Host) && !s.Leaving(c.Host) {
			down := append(s.StillDown(now), DownSupervisor{s.Supervisors[c.Host.Name].Offer, now})
			return down[max(0, len(down)-maxDown):]
		}
	}
	return s.Down
}
