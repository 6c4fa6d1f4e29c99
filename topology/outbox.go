package topology

import (
	"context"
	"errors"
	"fmt"

	"github.com/gale-stream/gale/internal/codec"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/spec"
)

// Outbox carries results from a topology's tasks, wherever they run, to the program that ran or
// submitted it. It is meant for answers, not for a stream of tuples: each is a round trip.
type Outbox[T any] struct {
	name  string
	codec *codec.Codec[T]
}

// AddOutbox adds an outbox. receive is called in the submitting program, for one value at a time.
func AddOutbox[T any](b *Builder, name string, receive func(T)) Outbox[T] {
	c, err := codec.For[T]()
	own, name := name, spec.Qualify(b.application, name)
	switch {
	case err != nil:
		b.fault(name, "the outbox's values would not survive the trip", err.Error())
	case !spec.ValidName(own):
		b.fault(name, "the outbox's name is not allowed", spec.NameRule)
	case b.outboxes[name] != nil:
		b.fault(name, "two outboxes have this name", "rename one")
	case receive == nil:
		b.fault(name, "the outbox's function is nil", "give one")
	}
	b.outboxes[name] = func(data []byte) error {
		var v T
		if err := c.Decode(data, &v, nil); err != nil {
			return fmt.Errorf("outbox %s: %w", name, err)
		}
		receive(v)
		return nil
	}
	return Outbox[T]{name: name, codec: c}
}

// Send delivers v, and returns when it has been received. ctx is the call's.
func (o Outbox[T]) Send(ctx context.Context, v T) error {
	if o.codec == nil {
		return errors.New("the outbox was not made by AddOutbox")
	}
	data, err := o.codec.Append(nil, &v)
	if err == nil {
		err = engine.Deliver(ctx, o.name, data)
	}
	if err != nil {
		return fmt.Errorf("outbox %s: %w", o.name, err)
	}
	return nil
}
