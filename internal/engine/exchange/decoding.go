package exchange

import (
	"fmt"

	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/internal/wire/codec"
)

// decoding fills in the values of a batch from another worker. If that calls the user's methods, it is a
// deferred call of the receiver, so that a slow one does not hold up the connection, which all tasks use.
type decoding struct {
	to    *Port
	batch *Batch
	// values is the batch's as they were sent. If it has been widened, its own point to them.
	values column.Column
	slab   codec.Slab
	// chunks waits for the deferred call, and err says that one of them makes no sense.
	chunks []chunk
	err    error
	failed []undecoded
}

// chunk holds the encoding of a batch's values from first on, and before end.
type chunk struct {
	data       []byte
	first, end int
}

// undecoded is a tuple that did not decode, by its index in the batch.
type undecoded struct {
	at  int
	err error
}

// DeferDecoding has a message's values filled in before the task's next step, and reports whether they
// needed that. A branch's results and a table's changes wait in no queue, so they are then accepted anew.
func (p *Port) DeferDecoding(e *Envelope) bool {
	if e.decoding != nil {
		p.task.Defer(e.decoding)
	}
	return e.decoding != nil
}

func (d *decoding) decode(c chunk) error {
	return d.batch.edge.wiring.decode(c, d.values, &d.slab, func(i int, err error) {
		d.failed = append(d.failed, undecoded{c.first + i, fmt.Errorf("decoding a tuple from %s: %w", d.batch.edge.Sender.Name, err)})
	})
}

// voidFailed voids the tuples that did not decode. It returns a function that fails them under the
// receiver's lock, but for those that had expired already.
func (d *decoding) voidFailed() (fail func()) {
	b, to, epoch, failed := d.batch, d.to, d.batch.Epoch, d.failed
	headers := make([]wire.Header, len(failed))
	for i, u := range failed {
		headers[i] = b.Headers.At(u.at)
		b.void(u.at)
	}
	return func() {
		for i := range headers {
			if headers[i].Token != 0 {
				to.Fail(&headers[i], epoch, failed[i].err)
			}
		}
	}
}

func (d *decoding) Run() {
	for i := 0; i < len(d.chunks) && d.err == nil; i++ {
		d.err = d.decode(d.chunks[i])
	}
}

func (d *decoding) Conclude() {
	b := d.batch
	if d.err != nil {
		d.to.x.cfg.Life.Fail(fmt.Errorf("from %s: %w", b.edge.Sender.Name, d.err))
		return
	}
	fail := d.voidFailed()
	fail()
	b.decoding = nil
	if b.edge.Grouping == spec.Return || b.edge.Replicates() {
		d.to.accept(b)
	}
}
