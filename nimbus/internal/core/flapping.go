package core

import (
	"maps"
	"slices"
	"time"
)

// A supervisor flaps once it has been lost so many times, with less than probation between them. It
// is trusted again when that long has passed since the last.
const (
	flaps     = 3
	probation = time.Minute
)

// Losses counts how often a supervisor has gone without leave.
type Losses struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

func (s *State) flapping(name string) bool { return s.Losses[name].Count >= flaps }

func (s *State) noteLoss(name string, at time.Time) {
	if s.Losses == nil {
		s.Losses = map[string]Losses{}
	}
	s.Losses[name] = Losses{s.Losses[name].Count + 1, at}
}

// Trust forgets a supervisor's losses.
type Trust struct {
	Name string `json:"name"`
}

func (Trust) kind() string { return "trust" }

func (c Trust) apply(s *State) bool {
	_, lost := s.Losses[c.Name]
	if delete(s.Losses, c.Name); len(s.Losses) == 0 {
		s.Losses = nil
	}
	return lost
}

func amnesty(s *State, now time.Time) (commands []Command) {
	for _, name := range slices.Sorted(maps.Keys(s.Losses)) {
		if now.Sub(s.Losses[name].Last) > probation {
			commands = append(commands, Trust{name})
		}
	}
	return commands
}
