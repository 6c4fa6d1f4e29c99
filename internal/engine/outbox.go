package engine

import (
	"context"
	"errors"
)

type (
	deliverKey  struct{}
	deliverFunc = func(ctx context.Context, outbox string, data []byte) error
)

func withDeliver(ctx context.Context, deliver deliverFunc) context.Context {
	return context.WithValue(ctx, deliverKey{}, deliver)
}

// Deliver passes an outbox's value to the submitter of the topology whose call ctx belongs to.
func Deliver(ctx context.Context, outbox string, data []byte) error {
	deliver, _ := ctx.Value(deliverKey{}).(deliverFunc)
	if deliver == nil {
		return errors.New("the context is not that of a call; use c.Context()")
	}
	return deliver(ctx, outbox, data)
}
