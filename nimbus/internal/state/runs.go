package state

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/history"
)

// findRun returns the run of a topology whose id begins with a prefix.
func (s *Cluster) findRun(name, prefix string) (*Topology, error) {
	var ids []string
	for id, t := range s.Topologies {
		if t.Spec.Name == name {
			ids = append(ids, string(id))
		}
	}
	id, err := completeRun(ids, name, prefix)
	return s.Topologies[id], err
}

// completeRun returns the id that is equal to a prefix, or else the only one that begins with it.
func completeRun(ids []string, name, prefix string) (control.ID, error) {
	ids = slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(id, prefix) })
	slices.Sort(ids)
	switch ids = slices.Compact(ids); {
	case len(ids) == 0:
		return "", NotFound{fmt.Errorf("%.80q has no run %.80q; 'gale list --all' shows the runs of the last hour", name, prefix)}
	case len(ids) > 1 && ids[0] != prefix:
		return "", fmt.Errorf("%d runs of %s begin with %q; give more of the id", len(ids), name, prefix)
	}
	return control.ID(ids[0]), nil
}

// Events returns the events that a filter chooses. They outlast their topology, so the filter may name a topology or a run
// that is only in the timeline.
func (s *Cluster) Events(f history.Filter) ([]history.Event, error) {
	if f.Topology == "" {
		return s.Timeline.Select(f), nil
	}
	var ids []string
	for i := range s.Timeline {
		if e := &s.Timeline[i]; e.Topology == f.Topology {
			ids = append(ids, e.Run)
		}
	}
	for id, t := range s.Topologies {
		if t.Spec.Name == f.Topology {
			ids = append(ids, string(id))
		}
	}
	if ids == nil {
		return nil, noTopology(f.Topology)
	}
	if f.Run != "" {
		id, err := completeRun(ids, f.Topology, f.Run)
		if err != nil {
			return nil, err
		}
		f.Run = string(id)
	}
	return s.Timeline.Select(f), nil
}

func noTopology(name string) error {
	return NotFound{fmt.Errorf("there is no topology %.80q; see 'gale list'", name)}
}
