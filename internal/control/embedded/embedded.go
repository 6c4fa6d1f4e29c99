// Package embedded lets a local run start nimbus on a NATS server that the run already has. The
// settings travel in a context, because their types must stay out of package nimbus's API.
package embedded

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// Nimbus describes the only node of a cluster inside one process. That node has no listener and no
// store, does not sync its log, and never gives a supervisor up.
type Nimbus struct {
	Conn *nats.Conn
	// Committed, if set, makes a checkpoint durable before any worker hears that it has committed.
	Committed func(control.ID, checkpoint.Record) error
}

type key struct{}

// With returns a context that makes nimbus.Start start such a node.
func With(ctx context.Context, n Nimbus) context.Context { return context.WithValue(ctx, key{}, n) }

// From returns what [With] has put in ctx, if it has.
func From(ctx context.Context) (Nimbus, bool) {
	n, ok := ctx.Value(key{}).(Nimbus)
	return n, ok
}
