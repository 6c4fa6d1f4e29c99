package codec

import (
	"encoding/binary"
	"errors"
	"reflect"
	"time"
	"unsafe"
)

var timeType = reflect.TypeFor[time.Time]()

// leastTime is the length of a time in UTC.
const leastTime = 8 + 4 + 1

var errTime = errors.New("a time is malformed")

// AppendTime appends any time with its location, and without its monotonic reading. Checkpoints hold
// this form too, so it must stay readable:
//
//	Unix seconds, nanoseconds    little-endian, 8 and 4 bytes
//	the kind of its zone         1 byte
//	unless that is UTC           varint offset, uvarint length, text
func AppendTime(dst []byte, t time.Time) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(t.Unix()))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(t.Nanosecond()))
	if t.Location() == time.UTC {
		return append(dst, byte(utcZone))
	}
	z := zoneOf(t)
	dst = binary.AppendVarint(append(dst, byte(z.kind)), int64(z.offset))
	return append(binary.AppendUvarint(dst, uint64(len(z.text))), z.text...)
}

// ReadTime undoes [AppendTime] at the start of src, and returns the rest.
func ReadTime(src []byte) (t time.Time, rest []byte, err error) {
	if len(src) < leastTime {
		return t, nil, errShort
	}
	seconds, nanos, kind := binary.LittleEndian.Uint64(src), binary.LittleEndian.Uint32(src[8:]), zoneKind(src[12])
	if nanos >= 1e9 || kind > ownZone {
		return t, nil, errTime
	}
	t, src = time.Unix(int64(seconds), int64(nanos)), src[leastTime:]
	if kind == utcZone {
		return t.UTC(), src, nil
	}
	offset, width := binary.Varint(src)
	if width <= 0 {
		return t, nil, errTime
	}
	n, src, err := length(src[width:], 0)
	if err != nil || n > len(src) {
		return t, nil, errTime
	}
	return zone{kind, int(offset), unsafe.String(unsafe.SliceData(src), n)}.place(t), src[n:], nil
}
