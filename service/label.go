package service

import (
	"context"

	"github.com/gale-stream/gale/internal/engine/call"
)

// WithID returns a context in which [Port.Ask] gives its root an id, by which `gale explain --id` finds it if it misses.
// Ask refuses an id that is not UTF-8, or has more than spout.MaxID bytes. An empty id stands for none.
func WithID(ctx context.Context, id string) context.Context {
	l := call.LabelIn(ctx)
	l.ID = id
	return call.WithLabel(ctx, l)
}

// Follow is [WithID] for a root whose outcome and waterfall are kept however it ends.
func Follow(ctx context.Context, id string) context.Context {
	l := call.LabelIn(ctx)
	l.ID, l.Follow = id, true
	return call.WithLabel(ctx, l)
}
