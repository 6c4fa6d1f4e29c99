package state

import "github.com/gale-stream/gale/internal/control"

// SetHealth records a new verdict, so that the next leader goes on from it. Workers need not hear of it, so
// the topology's revision stays.
type SetHealth struct {
	Step
	Health control.Health `json:"health"`
}

func (c SetHealth) apply(s *Cluster) bool {
	t := c.topology(s)
	if t == nil || t.Health.Verdict == c.Health.Verdict {
		return false
	}
	t.Health = c.Health
	return true
}
