package engine

import (
	"fmt"

	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/internal/wire/codec"
)

// decoding fills in the values of a batch from another worker. If that calls the user's methods, it is
// an aside of the receiver, so that a slow one does not hold up the connection, which all tasks share.
type decoding[T any] struct {
	codec *codec.Codec[T]
	to    *task
	batch *batch[T]
	slab  codec.Slab
	// runs waits for the aside, and err says that one of them makes no sense.
	runs   []encodedRun
	err    error
	failed []undecoded
}

// encodedRun holds a batch's values from first on, and before end.
type encodedRun struct {
	data       []byte
	first, end int
}

// undecoded is a tuple that did not decode, by its place in the batch.
type undecoded struct {
	at  int
	err error
}

func (d *decoding[T]) decode(run encodedRun) error {
	return d.codec.DecodeAll(run.data, d.batch.values[run.first:run.end], &d.slab, func(i int, err error) {
		d.failed = append(d.failed, undecoded{run.first + i, fmt.Errorf("decoding a tuple from %s: %w", d.batch.edge.from.Name, err)})
	})
}

// giveUp voids the tuples that did not decode, unless they have expired meanwhile, and returns a
// function that fails them under the receiver's lock.
func (d *decoding[T]) giveUp() (fail func()) {
	b, to, epoch, failed := d.batch, d.to, d.batch.Epoch, d.failed
	headers := make([]wire.Header, len(failed))
	for i, u := range failed {
		headers[i] = b.headers.At(u.at)
		b.void(u.at)
	}
	return func() {
		for i := range headers {
			if headers[i].Token != 0 {
				to.fail(&headers[i], epoch, failed[i].err)
			}
		}
	}
}

func (d *decoding[T]) run() {
	for i := 0; i < len(d.runs) && d.err == nil; i++ {
		d.err = d.decode(d.runs[i])
	}
}

func (d *decoding[T]) conclude() {
	b := d.batch
	if d.err != nil {
		d.to.w.fail(fmt.Errorf("from %s: %w", b.edge.from.Name, d.err))
		return
	}
	fail := d.giveUp()
	fail()
	if b.decoding = nil; b.edge.Grouping == spec.Return { // a branch's results wait in no queue
		d.to.role.(receiver).accept(b)
	}
}
