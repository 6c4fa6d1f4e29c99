package core

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
)

// PauseApplication is [Pause] for one application of a pool.
type PauseApplication struct {
	ID          control.ID `json:"id"`
	Application string     `json:"application"`
	Paused      bool       `json:"paused"`
}

func (PauseApplication) kind() string { return "pause-application" }

func (c PauseApplication) apply(s *State) bool {
	t := s.Topologies[c.ID]
	if !t.live() || slices.Contains(t.PausedApplications, c.Application) == c.Paused {
		return false
	}
	paused := slices.DeleteFunc(slices.Clone(t.PausedApplications), func(name string) bool { return name == c.Application })
	if c.Paused {
		paused = append(paused, c.Application)
	}
	t.PausedApplications, t.Revision = paused, s.Revision
	return true
}

func pauseApplication(t *Topology, name string, paused bool) ([]Command, error) {
	var names []string
	for _, a := range t.Spec.Applications {
		names = append(names, a.Name)
	}
	switch {
	case !t.live():
		return nil, errEnded(t)
	case len(names) == 0:
		return nil, fmt.Errorf("%s is not a pool, so it has no applications", t.Spec.Name)
	case !slices.Contains(names, name):
		return nil, fmt.Errorf("%s has no application %.80q; it has %s", t.Spec.Name, name, strings.Join(names, ", "))
	}
	return []Command{PauseApplication{ID: t.ID, Application: name, Paused: paused}}, nil
}

// applications returns the status of those in t, given its own state and figures.
func (t *Topology) applications(state control.State, figures *stats.Snapshot) (all []control.Application) {
	for i, a := range t.Spec.Applications {
		status := control.Application{Name: a.Name, State: state}
		if figures.Application(i).Failure != "" {
			status.State = control.Failed
		} else if state == control.Running && slices.Contains(t.PausedApplications, a.Name) {
			status.State = control.Paused
		}
		all = append(all, status)
	}
	return all
}

// inheritPauses pauses those of t's applications that were paused in the version before it.
func (t *Topology) inheritPauses(old *Topology) {
	t.PausedApplications = slices.DeleteFunc(slices.Clone(old.PausedApplications), func(name string) bool { return t.Spec.ApplicationIndex(name) < 0 })
}
