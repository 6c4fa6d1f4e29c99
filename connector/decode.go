package connector

import (
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/base/private"
	"github.com/gale-stream/gale/spout"
)

// Format says how a connector's records, of type R, become tuples.
type Format[R, T any] struct {
	// Decode converts a record to a tuple. An error or a panic makes the record a dead letter. If Decode is nil,
	// the payload is read as JSON.
	Decode func(R) (T, error)
	// DeadLetter receives each record that cannot be decoded, which then lowers no level. If it is nil, such a
	// record is a failed root.
	DeadLetter func(R, error)
	// Payload returns the bytes that [DecodeJSON] reads when Decode is nil.
	Payload func(R) []byte
	// Locate says where a record is, for the log and the status. What it quotes is hidden as by [bolt.Private].
	Locate func(R) string
}

// Decoder converts records to tuples, and accounts for the records that cannot be converted.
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

// Decode returns a record's tuple. If decoding fails, it calls [Decoder.Refuse] and returns false. at is the
// record's position, or zero if the source has no positions.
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

// Refuse counts a record as a dead letter, and passes it to the DeadLetter handler. If there is no handler, or it
// panics, the record is a failed root. At most one such failure a minute is logged.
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
	c.Fail(at, fmt.Errorf("%s: %w", private.MarkQuoted(d.format.Locate(r)), undecoded{cause}))
	if time.Since(d.logged) >= time.Minute {
		d.logged = time.Now()
		d.log.Warn("a record cannot be decoded, and counts as failed", "record", d.format.Locate(r), "error", cause, "so_far", d.count)
	}
}

// undecoded is a decoder's error, with the parts of the record that it repeats marked as by [bolt.Private].
type undecoded struct{ cause error }

// unquoted matches what encoding/json repeats of a record without double quotes.
var unquoted = regexp.MustCompile(`(?:unmarshal number|invalid character) ('.+?'|[-0-9]\S*)`)

func (e undecoded) Error() string {
	text := e.cause.Error()
	if at := unquoted.FindStringSubmatchIndex(text); at != nil && !strings.Contains(text[:at[0]], `"`) {
		return text[:at[2]] + private.Mark(text[at[2]:at[3]]) + private.MarkQuoted(text[at[3]:])
	}
	return private.MarkQuoted(text)
}

func (e undecoded) Unwrap() error { return e.cause }
