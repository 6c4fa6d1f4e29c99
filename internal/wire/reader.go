package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed is the error of a message that this package did not write.
var ErrMalformed = errors.New("malformed message")

// reader takes fields off a message. After the first fault every read gives zero, so callers
// check once, at the end.
type reader struct {
	data   []byte
	at     int
	broken bool
}

func (r *reader) more() bool { return r.at < len(r.data) }

func (r *reader) err() error {
	if r.broken {
		return ErrMalformed
	}
	return nil
}

func (r *reader) check(ok bool) bool {
	if !ok {
		r.broken, r.at = true, len(r.data)
	}
	return ok
}

func (r *reader) take(n uint64) []byte {
	if !r.check(n <= uint64(len(r.data)-r.at)) {
		return nil
	}
	r.at += int(n)
	return r.data[r.at-int(n) : r.at]
}

func (r *reader) byte() byte {
	if !r.check(r.more()) {
		return 0
	}
	r.at++
	return r.data[r.at-1]
}

func (r *reader) uint16() uint16 { return uint16(r.byte()) | uint16(r.byte())<<8 }

func (r *reader) uint32() uint32 { return uint32(r.uint16()) | uint32(r.uint16())<<16 }

func (r *reader) uint64() uint64 {
	if b := r.take(8); b != nil {
		return le.Uint64(b)
	}
	return 0
}

func (r *reader) uvarint() uint64 {
	if r.more() && r.data[r.at] < 0x80 {
		r.at++
		return uint64(r.data[r.at-1])
	}
	v, n := binary.Uvarint(r.data[r.at:])
	if !r.check(n > 0) {
		return 0
	}
	r.at += n
	return v
}

func (r *reader) varint() int64 {
	v := r.uvarint()
	return int64(v>>1) ^ -int64(v&1)
}
