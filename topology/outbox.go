package topology

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire/codec"
)

// Outbox carries results from a topology's tasks, wherever they run, to the program that ran or submitted it. It
// is meant for answers, not for a stream of tuples, since each value costs a round trip.
//
// A cluster also stores the values, for the program's results command: the latest 10,000 of a submission, up to
// 64 MiB, until 7 days after its end.
type Outbox[T any] struct {
	name  string
	codec *codec.Codec[T]
}

// A value starts with its type's shape and afterShape. Its encoding does not describe itself, and a later
// build of the program may fetch it.
const afterShape = "\x00"

// AddOutbox adds an outbox. receive is called for one value at a time, in the program that runs the
// topology, waits for it or fetches its results.
func AddOutbox[T any](b *Builder, name string, receive func(T)) Outbox[T] {
	c, err := codec.For[T]()
	own, name := name, spec.Qualify(b.application, name)
	switch {
	case err != nil:
		b.fault(InvalidType, name, "the outbox's values cannot be encoded", err.Error())
	case !spec.ValidName(own):
		b.fault(InvalidName, name, "the outbox's name is not allowed", spec.NameRule)
	case b.outboxes[name] != nil:
		b.fault(DuplicateName, name, "two outboxes have this name", "rename one")
	case receive == nil:
		b.fault(NilFunction, name, "the outbox's function is nil", "give a function")
	}
	b.outboxes[name] = func(data []byte) error {
		shape, data, _ := bytes.Cut(data, []byte(afterShape))
		if string(shape) != c.Shape() {
			return fmt.Errorf("outbox %s: its values were sent as %.100q, and this program has %q; use the program that was submitted", name, shape, c.Shape())
		}
		var v T
		if err := c.Decode(data, &v, nil); err != nil {
			return fmt.Errorf("outbox %s: %w", name, err)
		}
		receive(v)
		return nil
	}
	return Outbox[T]{name: name, codec: c}
}

// Send delivers v. Pass it the call's context. In a local run, it returns when v has been received.
//
// On a cluster, v is on disk by the end of the call, and is received once even if the call is repeated after a
// worker's death. So under [Rewind], a value that derives from a spout that can resume is received when its
// epoch has committed. If the topology has checkpoints, the values of a shadowed sink's call are received when
// that call has succeeded.
func (o Outbox[T]) Send(ctx context.Context, v T) error {
	if o.codec == nil {
		return errors.New("the outbox was not made by AddOutbox")
	}
	data, err := o.codec.Append([]byte(o.codec.Shape()+afterShape), &v)
	if err == nil {
		err = task.Deliver(ctx, o.name, data)
	}
	if err != nil {
		return fmt.Errorf("outbox %s: %w", o.name, err)
	}
	return nil
}
