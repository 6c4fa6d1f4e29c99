package core

import (
	"time"

	"github.com/gale-stream/gale/internal/control"
)

// Current reports whether w has not been given up or replaced, and its submission still runs.
func (s *State) Current(w control.WorkerID) bool { return s.place(w) != nil }

// Results returns what the log holds of a topology that is not local. Its Values are for the store to
// fill in. It shares nothing with s that a later command changes.
func (s *State) Results(t *Topology, now time.Time) (*control.Results, error) {
	status := NewView(s, 0).Status(s, t, now)
	status.Stats.Traces = nil
	data, err := control.Encode(control.Results{
		Program: *t.Program, Spec: t.Spec, Graph: t.Graph, Status: status, Revision: t.Revision, Ended: t.Ended,
	})
	if err != nil {
		return nil, err
	}
	r, err := control.Decode[control.Results](data)
	return &r, err
}
