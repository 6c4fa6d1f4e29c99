package natsspout

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// gaps tells how many messages were removed unread from the sequences that a consumer passes over.
//
// With no filter, they all were. With one, most were of other subjects, and the server does not say what
// it has removed. Three signs remain: the stream began after them while nobody was asking for messages, it had
// holes when the session began, or the consumer's count of pending messages fell by more than it delivered.
type gaps struct {
	filtered   bool
	maxPayload int64

	// oldest was the stream's first sequence when the reader last came back from being away.
	oldest uint64
	// announced is the latest count of pending messages. vanished counts the announced messages that
	// have not come, and have not been reported.
	announced, vanished uint64
	// holes counts the messages of any subject that had gone from the stream's middle before the session, and have not been reported.
	holes uint64
	// excused is the run of sequences that a fresh start may find gone, if it begins a gap.
	excused struct{ first, end uint64 }
}

// excuse is for a start at the oldest message, which a stream at its limit removes before anyone can read it.
func (g *gaps) excuse(first, end uint64) { g.excused.first, g.excused.end = first, max(first, end) }

// announce notes the count of pending messages, after a number of deliveries since the last.
func (g *gaps) announce(pending, delivered uint64) {
	g.vanished += g.announced - min(g.announced, pending+delivered)
	g.announced = pending
}

// ambiguous reports whether a gap at the sequence may be no loss.
func (g *gaps) ambiguous(sequence uint64, n note) bool { return g.filtered || sequence <= n.Sparse }

// lost returns at most how many of a share's messages were removed unread, among the sequences from first
// up to end. n is the note of the position first.
func (g *gaps) lost(s share, first, end uint64, n note, stream *jetstream.StreamInfo) uint64 {
	if first == g.excused.first {
		rest := min(end, g.excused.end)
		g.removed(s, first, rest, n, stream)
		first = rest
	}
	return g.removed(s, first, end, n, stream)
}

// removed is lost with no excuse. It takes the messages off those that have vanished.
func (g *gaps) removed(s share, first, end uint64, n note, stream *jetstream.StreamInfo) uint64 {
	certain := end // from here on, every sequence was a message to read
	if !g.filtered {
		certain = min(max(first, n.Sparse+1), end)
	}
	trimmed := first // up to here, the stream's start has passed over them
	if g.mayTrim(first, n.Seen, stream) {
		trimmed = min(max(first, g.oldest), certain)
	}
	g.vanished -= min(g.vanished, trimmed-first+end-certain)
	deleted := min(g.vanished, certain-trimmed)
	g.vanished -= deleted
	holes := min(g.holes, certain-trimmed-deleted)
	g.holes -= holes
	return s.atMost(first, trimmed) + min(deleted+holes, s.atMost(trimmed, certain)) + s.atMost(certain, end)
}

// mayTrim reports whether the stream's start can have passed an unacknowledged message at the sequence first
// or later. In a work queue or under interest it passes other subjects all the time, but ours only at a limit.
func (g *gaps) mayTrim(first uint64, seen time.Time, stream *jetstream.StreamInfo) bool {
	c, since := &stream.Config, int64(stream.State.LastSeq+1-first)
	exceeds := func(limit, n int64) bool { return limit > 0 && n > limit }
	return c.Retention == jetstream.LimitsPolicy ||
		exceeds(int64(c.MaxAge), int64(stream.TimeStamp.Sub(seen))) || exceeds(c.MaxMsgsPerSubject, since) ||
		c.Discard == jetstream.DiscardOld && (exceeds(c.MaxMsgs, since) || exceeds(c.MaxBytes, since*g.maxPayload))
}
