package connector

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/spout"
)

// Format says how a connector's records, of type R, become tuples.
type Format[R, T any] struct {
	// Decode makes the tuple. An error or a panic makes the record a dead letter. It may be nil.
	Decode func(R) (T, error)
	// DeadLetter sets a record aside, so that it lowers no level. If it is nil, the record is a failed root.
	DeadLetter func(R, error)
	// Payload returns what [DecodeJSON] reads when there is no Decode.
	Payload func(R) []byte
	// Locate says where a record is, for the log.
	Locate func(R) string
}

// Decoder makes tuples of records, and accounts for those that yield none.
type Decoder[R, T any] struct {
	format Format[R, T]
	log    *slog.Logger
	dead   *bolt.Counter
	count  int
	logged time.Time
}

// Open returns a task's decoder.
func (f Format[R, T]) Open(t bolt.Task) *Decoder[R, T] {
	return &Decoder[R, T]{format: f, log: t.Log, dead: t.Counter("dead_letters")}
}

// Decode returns the tuple of a record. If there is none, the record has been refused. at is its position, or zero.
func (d *Decoder[R, T]) Decode(c *spout.Call[T], r R, at spout.Position) (T, bool) {
	v, err := d.decode(r)
	if err != nil {
		d.Refuse(c, r, at, err)
	}
	return v, err == nil
}

func (d *Decoder[R, T]) decode(r R) (v T, err error) {
	defer guard.Recover(&err)
	if d.format.Decode != nil {
		return d.format.Decode(r)
	}
	return DecodeJSON[T](d.format.Payload(r))
}

// Refuse counts a record and gives it to dead letters. If there is no handler, or it panics, the record
// is a failed root, and one a minute is logged.
func (d *Decoder[R, T]) Refuse(c *spout.Call[T], r R, at spout.Position, cause error) {
	d.dead.Add(1)
	d.count++
	if d.format.DeadLetter != nil {
		err := guard.Call(func() error { d.format.DeadLetter(r, cause); return nil })
		if err == nil {
			return
		}
		cause = fmt.Errorf("%w (the handler failed: %w)", cause, err)
	}
	c.Fail(at, fmt.Errorf("%s: %w", d.format.Locate(r), cause))
	if time.Since(d.logged) >= time.Minute {
		d.logged = time.Now()
		d.log.Warn("a record cannot be decoded, and counts as failed", "record", d.format.Locate(r), "error", cause, "so_far", d.count)
	}
}
