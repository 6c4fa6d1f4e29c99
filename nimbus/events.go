package nimbus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/internal/spec"
)

// Event is something that has happened to a topology, or to the cluster.
type Event struct {
	// Seq is higher in each later event, though not always by 1.
	Seq uint64
	At  time.Time
	// Kind is a name such as "worker-died" or "paused", as gale events prints it. Fault is set if that is bad news.
	Kind  string
	Fault bool
	// Topology, Run and Version are zero if it concerns the cluster. Run is the ID of a [Status].
	Topology, Run string
	Version       int
	// Worker is the index of the worker that it concerns, or -1. Host names a supervisor or a node, if it concerns one.
	Worker int
	Host   string
	// Text describes it for people, in one line.
	Text string
}

// EventFilter chooses events. Its zero value chooses all.
type EventFilter struct {
	// Topology leaves out the events of other topologies, but not the cluster's own. Run, with it, leaves out those of
	// its other runs. Run is as in [Client.RunStatus].
	Topology, Run string
	// After leaves out the events up to that Seq, and Since those before that time.
	After uint64
	Since time.Time
}

// Events returns the events that nimbus remembers, oldest first. To follow them, ask again with the last one's Seq.
func (c *Client) Events(ctx context.Context, f EventFilter) ([]Event, error) {
	var err error
	if f.Topology != "" || f.Run != "" {
		err = checkName(f.Topology)
	}
	if f.Run != "" {
		err = errors.Join(err, checkRun(f.Run))
	}
	if err != nil {
		return nil, err
	}
	raw, err := ask(ctx, c, func(ctx context.Context) ([]history.Event, error) { return c.session.Events(ctx, history.Filter(f)) })
	if err != nil {
		return nil, err
	}
	events := make([]Event, len(raw))
	for i, e := range raw {
		events[i] = Event{
			Seq: e.Seq, At: e.At, Kind: string(e.Kind), Fault: e.Kind.Fault(), Topology: e.Topology, Run: e.Run, Version: e.Version,
			Worker: -1, Host: e.Host, Text: e.Text,
		}
		if e.Worker != nil {
			events[i].Worker = *e.Worker
		}
	}
	return events, nil
}

// RunStatus returns the status of one run of a topology, which may have ended and been followed by another. run is the ID
// of its [Status], or enough of the beginning to tell it from the others.
func (c *Client) RunStatus(ctx context.Context, name, run string) (*Status, error) {
	if err := checkRun(run); err != nil {
		return nil, err
	}
	return c.about(ctx, name, func(ctx context.Context, name string) (control.Status, error) {
		return c.session.Find(ctx, control.Query{Name: name, Run: run})
	})
}

func checkRun(run string) error {
	if !spec.ValidName(run) {
		return mark(fmt.Errorf("%.80q is not the id of a run", run), ErrInvalid)
	}
	return nil
}
