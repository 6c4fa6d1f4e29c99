package task

import (
	"context"
	"errors"

	"github.com/gale-stream/gale/internal/state/outbox"
)

// DeliverFunc passes an outbox's value to the submitter.
type DeliverFunc func(context.Context, outbox.Value) error

type deliverKey struct{}

// WithDeliver returns a context under which [Deliver] calls deliver.
func WithDeliver(ctx context.Context, deliver DeliverFunc) context.Context {
	return context.WithValue(ctx, deliverKey{}, deliver)
}

// DelivererOf returns the function that [Deliver] calls under ctx, or nil.
func DelivererOf(ctx context.Context) DeliverFunc {
	deliver, _ := ctx.Value(deliverKey{}).(DeliverFunc)
	return deliver
}

// Deliver passes an outbox's value to the submitter of the topology whose call ctx belongs to.
func Deliver(ctx context.Context, name string, data []byte) error {
	deliver := DelivererOf(ctx)
	if deliver == nil {
		return errors.New("the context is not that of a call; use c.Context()")
	}
	return deliver(ctx, outbox.Value{Outbox: name, Data: data})
}
