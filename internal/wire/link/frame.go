package link

import (
	"encoding/binary"
	"errors"
)

// A frame is one NATS message: a header, and for kindData a payload.
//
//	magic:2 kind:1 lane:1 from:4 fromIncarnation:8 toIncarnation:8 seq:8 round:4
//
// The payloads of a stream, end to end, hold each message as a uvarint length and its bytes. Only a
// message too long for any one frame spans several, and a length never does.
const (
	headerSize = 36
	magic      = 'G' | 1<<8 // the second byte is the version
	// maxFrame leaves room for the NATS protocol within the 64 KiB that its buffers hold.
	maxFrame = 63 << 10
)

// MaxMessage is the most bytes in one message.
const MaxMessage = 8 << 20

type kind uint8

const (
	kindData    kind = iota // seq is the frame's own
	kindDataAck             // the same, and asks for an answer
	kindProbe               // asks for an answer; the frames before seq have been sent
	kindAck                 // the frames before seq have been delivered
	kindGap                 // the same, and frame seq of this round was lost
	kinds
)

func (k kind) isAnswer() bool { return k == kindAck || k == kindGap }

type lane uint8

const (
	laneData lane = iota
	laneUrgent
	laneExpress
	lanes
)

// A route is the part of a header that is the same in all that one end of a stream sends.
type route struct {
	lane                           lane
	from                           uint32
	fromIncarnation, toIncarnation uint64
}

// faces reports whether r and other belong to the same two incarnations, seen from opposite ends.
func (r route) faces(other route) bool {
	return r.fromIncarnation == other.toIncarnation && r.toIncarnation == other.fromIncarnation
}

type header struct {
	route
	kind kind
	seq  uint64
	// round counts the times that the sender has gone back to resend. An answer repeats it.
	round uint32
}

var (
	errForeign   = errors.New("it is not a frame of this version")
	errMalformed = errors.New("its header is malformed")
	errLength    = errors.New("a message's length is malformed or over the limit")
	errStray     = errors.New("it does not belong to this mesh or on this subject")
	errUnsent    = errors.New("it acknowledges what was never sent")
)

// put writes h over the start of frame.
func (h header) put(frame []byte) {
	binary.LittleEndian.PutUint16(frame, magic)
	frame[2], frame[3] = byte(h.kind), byte(h.lane)
	binary.LittleEndian.PutUint32(frame[4:], h.from)
	binary.LittleEndian.PutUint64(frame[8:], h.fromIncarnation)
	binary.LittleEndian.PutUint64(frame[16:], h.toIncarnation)
	binary.LittleEndian.PutUint64(frame[24:], h.seq)
	binary.LittleEndian.PutUint32(frame[32:], h.round)
}

// frame returns a frame with no payload.
func (h header) frame() []byte {
	frame := make([]byte, headerSize)
	h.put(frame)
	return frame
}

func parseFrame(frame []byte) (h header, payload []byte, err error) {
	if len(frame) < headerSize || len(frame) > maxFrame || binary.LittleEndian.Uint16(frame) != magic {
		return header{}, nil, errForeign
	}
	h.kind, h.lane = kind(frame[2]), lane(frame[3])
	h.from = binary.LittleEndian.Uint32(frame[4:])
	h.fromIncarnation = binary.LittleEndian.Uint64(frame[8:])
	h.toIncarnation = binary.LittleEndian.Uint64(frame[16:])
	h.seq = binary.LittleEndian.Uint64(frame[24:])
	h.round = binary.LittleEndian.Uint32(frame[32:])
	payload = frame[headerSize:]
	if h.kind >= kinds || h.lane >= lanes || (h.kind <= kindDataAck) != (len(payload) > 0) {
		return header{}, nil, errMalformed
	}
	return h, payload, nil
}

// cutMessage splits off the message that payload starts with. If that goes on in later frames, msg
// is shorter than size.
func cutMessage(payload []byte) (msg []byte, size int, rest []byte, err error) {
	length, width := binary.Uvarint(payload)
	if width <= 0 || length > MaxMessage {
		return nil, 0, nil, errLength
	}
	end := min(width+int(length), len(payload))
	return payload[width:end:end], int(length), payload[end:], nil
}
