package store

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/state/outbox"
)

// The values that a submission's outboxes have sent are a log, with one entry on each of the subjects
// gale.blob.outbox.ID.POSITION. An entry is written once and only after the one before it, and says all
// that the next writer must know. So a change of leader neither loses a value nor repeats one.
const outboxPrefix = prefix + "outbox."

// Bound is the most that the store keeps of one submission's values. The oldest make room for a new one.
type Bound struct{ Values, Bytes uint64 }

// OutboxBound is the bound of every submission.
var OutboxBound = Bound{Values: 10_000, Bytes: 64 << 20}

// A purge visits the whole log, so it is put off until the dropped entries make up one step. This is the number of
// steps in the bound.
const purgeSteps = 16

// Kept is a value, with the generation that has sent it.
type Kept struct {
	outbox.Value
	Generation uint64 `json:"generation"`
}

// entry is one value, and the state of the log after it.
type entry struct {
	Kept
	// Sent is also the entry's position.
	control.Span
	SentBytes    uint64 `json:"sent_bytes"`
	DroppedBytes uint64 `json:"dropped_bytes,omitempty"`
	// Latest holds the latest letter from each worker's index.
	Latest map[int]postmark `json:"latest"`
}

type postmark struct {
	Sender uint64 `json:"sender"`
	Number uint64 `json:"number"`
}

func (e *entry) exceeds(b Bound) bool {
	return e.Sent-e.Dropped > b.Values || e.SentBytes-e.DroppedBytes > b.Bytes
}

// entrySubject pads the position, so that the subjects sort in the log's order.
func entrySubject(id control.ID, position uint64) string {
	return fmt.Sprintf("%s%s.%020d", outboxPrefix, id, position)
}

func entrySubjects(id control.ID) string { return outboxPrefix + string(id) + ".*" }

// Append adds a valid message to its submission's log, unless the log has it or a later message of its sender. It
// returns once a majority of the replicas has it on disk. It tries only once, and is safe to repeat.
//
// An error from admit refuses the message. If another message is added after admit was called, Append fails. So a
// worker that admit has begun to refuse adds nothing after its replacement.
func (s *Store) Append(ctx context.Context, l *control.OutboxMessage, within Bound, admit func() error) error {
	id := l.From.Submission
	e, err := s.end(ctx, id)
	if err != nil {
		return err
	}
	if err := admit(); err != nil {
		return err
	}
	if latest := e.Latest[l.From.Index]; latest.Sender == l.Sender && latest.Number >= l.Number {
		return nil
	}
	if e.Latest == nil {
		e.Latest = map[int]postmark{}
	}
	e.Kept, e.Latest[l.From.Index] = Kept{l.Value, l.From.Generation}, postmark{l.Sender, l.Number}
	e.Sent, e.SentBytes = e.Sent+1, e.SentBytes+uint64(len(l.Data))

	before := e
	var purge uint64 // the stream's sequence number of the latest entry that is dropped
	for e.exceeds(within) && e.Dropped+1 < e.Sent {
		e.Dropped++
		oldest, sequence, err := s.last(ctx, entrySubject(id, e.Dropped))
		if err != nil {
			return err
		}
		e.DroppedBytes, purge = max(e.DroppedBytes, oldest.SentBytes), max(purge, sequence)
	}
	data, err := control.Encode(e)
	if err == nil {
		err = s.create(ctx, entrySubject(id, e.Sent), data)
	}
	if err != nil {
		return err
	}
	s.ends.note(id, e.Sent)
	if !passesStep(before.Dropped, e.Dropped, within.Values) && !passesStep(before.DroppedBytes, e.DroppedBytes, within.Bytes) || purge == 0 {
		return nil
	}
	// Should this fail, the next purge takes these entries too.
	return s.js.PurgeStream(Stream, &nats.StreamPurgeRequest{Subject: entrySubjects(id), Sequence: purge + 1}, nats.Context(ctx))
}

// passesStep reports whether a count has passed a multiple of one step of its bound.
func passesStep(from, to, bound uint64) bool {
	step := max(bound/purgeSteps, 1)
	return from/step != to/step
}

// end returns the latest entry of a submission's log, or a zero one. The server's search for that visits
// every entry, so the place where the log last ended is tried first.
func (s *Store) end(ctx context.Context, id control.ID) (entry, error) {
	if position := s.ends.of(id); position > 0 {
		// Entries are purged oldest first. So if this entry is still there afterwards, the next entry was not
		// purged either.
		_, next, err := s.last(ctx, entrySubject(id, position+1))
		if err != nil {
			return entry{}, err
		}
		if next == 0 {
			if e, sequence, err := s.last(ctx, entrySubject(id, position)); sequence > 0 || err != nil {
				return e, err
			}
		}
	}
	e, _, err := s.last(ctx, entrySubjects(id))
	return e, err
}

// ends holds the position at which a client has last appended to each log. Others may have appended since.
type ends struct {
	mu        sync.Mutex
	positions map[control.ID]uint64
}

func (e *ends) of(id control.ID) uint64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.positions[id]
}

func (e *ends) note(id control.ID, position uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.positions == nil || len(e.positions) > resultsInAll {
		e.positions = map[control.ID]uint64{}
	}
	e.positions[id] = position
}

// last returns the latest entry on the matching subjects and its sequence number in the stream, or
// zeros if there is none. It asks the stream's leader, and only once.
func (s *Store) last(ctx context.Context, filter string) (entry, uint64, error) {
	msg, err := s.js.GetLastMsg(Stream, filter, nats.Context(ctx))
	if errors.Is(err, nats.ErrMsgNotFound) {
		return entry{}, 0, nil
	} else if err != nil {
		return entry{}, 0, err
	}
	e, err := control.Decode[entry](msg.Data)
	return e, msg.Sequence, err
}

// Span returns the range of a submission's values that the store has. It tries only once.
func (s *Store) Span(ctx context.Context, id control.ID) (control.Span, error) {
	e, err := s.end(ctx, id)
	return e.Span, err
}

// Value returns the value at a position of a submission's log, or [ErrNotFound].
func (s *Store) Value(ctx context.Context, id control.ID, position uint64) (Kept, error) {
	data, err := s.read(ctx, entrySubject(id, position))
	if err != nil {
		return Kept{}, err
	}
	e, err := control.Decode[entry](data)
	return e.Kept, err
}
