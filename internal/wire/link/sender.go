package link

import (
	"encoding/binary"
	"time"
)

const (
	// A sender that hears nothing for firstWait probes, and then waits twice as long, up to lastWait.
	firstWait = 20 * time.Millisecond
	lastWait  = 320 * time.Millisecond

	// frameOverhead is what a frame counts for in a window, beyond its length. It stands for the
	// memory that NATS and we spend on even the smallest.
	frameOverhead = 256
)

// limits are the sizes that a sender keeps to.
type limits struct {
	// window is how much may be unacknowledged before it stops. The last frame may run over.
	window int
	frame  int
}

// limitsFor returns limits with which all the peers together cannot bring one reader near the
// 64 MiB at which NATS drops messages.
func limitsFor(peers int) limits {
	window := min(2<<20, 32<<20/peers)
	return limits{window: window, frame: min(maxFrame, window/4)}
}

// A sender is the sending end of a stream, with no I/O, clock or lock.
type sender struct {
	route  route
	limits limits

	// The frames form a list from the oldest that is unacknowledged. cursor is the next to send.
	head, cursor, tail *buffer
	// acked and sent are the sequence numbers of head and cursor. From fresh on, no frame has ever
	// been sent.
	acked, sent, fresh uint64
	// lent is the frame that next last returned. It is being read, so it cannot be recycled.
	lent *buffer

	round uint32
	// inFlight is the cost of the frames from head to cursor, and unasked that of the frames sent
	// since an answer was last asked for.
	inFlight, unasked int

	// open says that the tail has never been sent and so may grow, heard that an ack has made
	// progress since the last timeout, and probe that one is due.
	open, heard, probe bool
	// silences counts the timeouts since the last progress, while the wait still grows.
	silences int
}

func cost(b *buffer) int { return len(b.data) + frameOverhead }

// push queues a copy of msg.
func (s *sender) push(msg []byte) {
	var scratch [binary.MaxVarintLen32]byte
	length := binary.AppendUvarint(scratch[:0], uint64(len(msg)))
	size := len(length) + len(msg)
	// A message that fits in a frame is never split, so the receiver need not copy it.
	if !s.open || len(s.tail.data)+size > s.limits.frame {
		s.addFrame(size)
	}
	s.tail.reserve(min(size, s.limits.frame-len(s.tail.data)))
	s.tail.data = append(s.tail.data, length...)
	for {
		n := min(len(msg), s.limits.frame-len(s.tail.data))
		s.tail.data = append(s.tail.data, msg[:n]...)
		if msg = msg[n:]; len(msg) == 0 {
			return
		}
		s.addFrame(len(msg))
	}
}

// addFrame starts a frame with room for size bytes, or as many as a frame holds.
func (s *sender) addFrame(size int) {
	if s.open { // the last one filled up before it could leave, and so may this one
		size = s.limits.frame
	}
	b := newBuffer(min(headerSize+size, s.limits.frame))
	b.data = b.data[:headerSize]
	if s.tail == nil {
		s.head = b
	} else {
		s.tail.next = b
	}
	if s.cursor == nil {
		s.cursor = b
	}
	s.tail, s.open = b, true
}

// ready reports whether next has a frame.
func (s *sender) ready() bool { return s.probe || s.cursor != nil && s.inFlight < s.limits.window }

// waiting reports whether something that was sent is unacknowledged. Timeouts matter only then.
func (s *sender) waiting() bool { return s.acked < s.fresh }

// next returns a frame to publish, or nil. The frame is valid until returned is called.
func (s *sender) next() []byte {
	if !s.ready() {
		return nil
	}
	h := header{route: s.route, kind: kindData, seq: s.sent, round: s.round}
	if s.probe {
		s.probe, h.kind = false, kindProbe
		return h.frame()
	}
	b := s.cursor
	s.lent, s.cursor = b, b.next
	s.open = s.open && b != s.tail
	s.sent++
	s.fresh = max(s.fresh, s.sent)
	s.inFlight += cost(b)
	if s.unasked += cost(b); s.unasked >= s.limits.window/4 {
		s.unasked, h.kind = 0, kindDataAck
	}
	h.put(b.data)
	return b.data
}

// returned says that the frame from next is no longer being read.
func (s *sender) returned() { s.lent = nil }

// answered takes in an ack or a gap.
func (s *sender) answered(h header) error {
	if !h.faces(s.route) {
		return nil
	}
	if h.seq > s.fresh {
		return errUnsent
	}
	for s.acked < h.seq {
		s.dropHead()
		s.heard, s.silences = true, 0
	}
	// A gap in an earlier round has been dealt with, whatever is still to be heard of it.
	if h.kind == kindGap && h.round == s.round {
		s.round++
		s.cursor, s.sent, s.inFlight = s.head, s.acked, 0
	}
	return nil
}

func (s *sender) dropHead() {
	b := s.head
	if b == s.cursor { // it need not be resent after all
		s.cursor = b.next
		s.sent++
	} else {
		s.inFlight -= cost(b)
	}
	s.acked++
	if s.head = b.next; s.head == nil {
		s.tail = nil
	}
	if b != s.lent {
		b.recycle()
	}
}

// wait returns the time until the next timeout.
func (s *sender) wait() time.Duration { return firstWait << s.silences }

// timeout asks the receiver where it is, unless it has just said so. It resends nothing: the probe
// follows the data, so a slow reader answers late, and only a real loss shows as a gap.
func (s *sender) timeout() {
	if !s.heard && s.waiting() {
		s.probe = true
		if s.wait() < lastWait {
			s.silences++
		}
	}
	s.heard = false
}
