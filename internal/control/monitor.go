package control

import (
	"strings"

	"github.com/gale-stream/gale/internal/control/access"
)

// IsMonitorInbox reports whether the read-only credential can read what is sent to a subject.
func IsMonitorInbox(subject string) bool { return strings.HasPrefix(subject, access.MonitorInbox+".") }

// HideOutput takes what the workers have printed out of the status. That is part of their logs, which may hold
// tuples and which the read-only credential cannot read. The failures that s refers to are not changed.
func (s *Status) HideOutput() {
	for _, f := range []**Failure{&s.Setback, &s.Failure, &s.Rebalance.Failure} {
		if *f != nil {
			bare := **f
			bare.Output = ""
			*f = &bare
		}
	}
}

// HideOutput is [Status.HideOutput] for every status in the answer.
func (a *Answer) HideOutput() {
	a.Status.HideOutput()
	if a.Cluster != nil {
		for i := range a.Cluster.Topologies {
			a.Cluster.Topologies[i].HideOutput()
		}
	}
}
