package natsspout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/gale-stream/gale/spout"
)

// progress is how far a task has come in its share. It outlasts connections.
type progress struct {
	cursor
	note note
	// earlier holds what was dealt with beyond the cursor, while the stream was divided otherwise.
	earlier cursors
	// began is the sequence at which the task started. fresh is set, until a session has been opened, if no
	// reading came before: what leaves the stream ahead of the first delivery is then no loss.
	began uint64
	fresh bool
}

// owns reports whether a message at or beyond the cursor is the task's to emit.
func (p *progress) owns(m *Message) bool { return p.has(m) && !p.earlier.cover(m) }

// checkpoint is what a task was given to resume from.
type checkpoint struct {
	spout.Resumption
	cursors cursors
	notes   map[share]note
}

func (c *checkpoint) load(stream string, from spout.Positions) (err error) {
	c.notes = map[share]note{}
	for partition, offset := range from {
		share, ok := parseShare(partition, stream)
		if !ok {
			continue
		}
		c.cursors = c.cursors.add(cursor{share, uint64(offset)})
		if text := c.Notes[partition]; text != "" {
			if c.notes[share], err = parseNote(text); err != nil {
				return err
			}
		}
	}
	return nil
}

// startsOver reports whether the consumers' positions are to be ignored. A checkpoint may have been taken
// when only some of the tasks had begun to do that.
func (c *checkpoint) startsOver() bool {
	for _, n := range c.notes {
		if n.StartedOver {
			return true
		}
	}
	return c.StartOver
}

// begin finds where a share is first read: at the checkpoint, if that has a position for it.
func (c *checkpoint) begin(ctx context.Context, s *stream, own share, consumer string, start Start) (*progress, error) {
	info := s.CachedInfo()
	p := &progress{
		cursor: cursor{share: own}, earlier: slices.Clone(c.cursors),
		note: note{Created: info.Created, Seen: info.Created, StartedOver: c.startsOver()},
	}
	at, ok := c.cursors.start(own)
	if ok {
		p.next = at.next
	} else if err := c.place(ctx, s, p, consumer, start); err != nil {
		return nil, err
	}
	p.began = p.next
	if n, noted := c.notes[at.share]; ok && noted {
		p.note = n
	} else if info.State.NumDeleted > 0 && (p.fresh || p.next == info.State.FirstSeq) {
		p.note.Sparse = info.State.LastSeq
	}
	return p, nil
}

// place sets a progress to where the consumers named after consumer have been acknowledged to, or else to start.
func (c *checkpoint) place(ctx context.Context, s *stream, p *progress, consumer string, start Start) error {
	own := p.share
	asked, err := s.sequenceOf(ctx, start)
	if err != nil {
		return err
	}
	p.next = max(asked, s.CachedInfo().State.FirstSeq)
	if p.note.StartedOver {
		p.fresh = true
		return nil
	}
	acknowledged, err := s.acknowledged(ctx, consumer)
	if err != nil {
		return err
	}
	if s.keeps(jetstream.LimitsPolicy) { // elsewhere, it is acknowledgements that move the stream's start
		asked = p.next
	}
	for _, a := range acknowledged {
		sibling := a.beside(own) && a.share != own // which may have been reading for a moment already
		if c.Refusal != nil && a.next > asked && !sibling {
			return hopeless{fmt.Errorf("%q has been acknowledged through sequence %d: %w", a.name(consumer), a.next-1, c.Refusal)}
		}
		p.earlier = p.earlier.add(a)
	}
	if at, ok := p.earlier.start(own); ok {
		p.next = at.next
		return nil
	}
	first, underWay, err := s.siblingStart(ctx, consumer, own)
	p.next, p.fresh = min(p.next, cmp.Or(first, p.next)), !underWay
	return err
}

// verify returns an error if the progress was not made in this stream. A start may lie beyond a stream's end.
func (p *progress) verify(stream *jetstream.StreamInfo, start Start, component string) error {
	var fault string
	switch {
	case !p.note.describes(stream):
		fault = fmt.Sprintf("the stream was recreated at %s, and the spout has read to sequence %d of the old stream", stream.Created.Format(time.RFC3339), p.next-1)
	case p.next > max(stream.State.LastSeq+1, start.sequence):
		fault = fmt.Sprintf("the spout has read to sequence %d, but the last is %d: the stream has lost messages or been recreated", p.next-1, stream.State.LastSeq)
	default:
		p.note.Created = stream.Created
		return nil
	}
	return hopeless{fmt.Errorf("%s; to read it as a new stream, start with --drop-state %s", fault, component)}
}

// hopeless is an error that no waiting will mend.
type hopeless struct{ error }

func (h hopeless) Unwrap() error { return h.error }
