package codec

import (
	"bytes"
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
func AppendTime(dst []byte, t time.Time) []byte { return new(timeWriter).append(dst, t) }

// ReadTime undoes [AppendTime] at the start of src, and returns the rest.
func ReadTime(src []byte) (t time.Time, rest []byte, err error) { return new(timeReader).read(src) }

// A timeWriter remembers the zone of its latest time. Looking one up costs more than all the rest of a small tuple,
// and the times of a batch often lie in one second.
type timeWriter struct {
	second   int64
	location *time.Location
	zone     zone
}

func (w *timeWriter) append(dst []byte, t time.Time) []byte {
	second, location := t.Unix(), t.Location()
	dst = binary.LittleEndian.AppendUint64(dst, uint64(second))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(t.Nanosecond()))
	if location == time.UTC {
		return append(dst, byte(utcZone))
	}
	if second != w.second || location != w.location {
		*w = timeWriter{second, location, zoneOf(t)}
	}
	z := &w.zone
	dst = binary.AppendVarint(append(dst, byte(z.kind)), int64(z.offset))
	return append(binary.AppendUvarint(dst, uint64(len(z.text))), z.text...)
}

// A timeReader remembers the location of its latest time, as a [timeWriter] does the zone.
type timeReader struct {
	second int64
	// zone is the encoding that gave the location. It is a part of the input, which must not change meanwhile.
	zone     []byte
	location *time.Location
}

func (r *timeReader) read(src []byte) (t time.Time, rest []byte, err error) {
	if len(src) < leastTime {
		return t, nil, errShort
	}
	second, nanos, kind := int64(binary.LittleEndian.Uint64(src)), binary.LittleEndian.Uint32(src[8:]), zoneKind(src[12])
	if nanos >= 1e9 || kind > ownZone {
		return t, nil, errTime
	}
	t, src = time.Unix(second, int64(nanos)), src[12:]
	switch {
	case kind == utcZone:
		return t.UTC(), src[1:], nil
	case r.location != nil && second == r.second && bytes.HasPrefix(src, r.zone):
		return t.In(r.location), src[len(r.zone):], nil
	}
	offset, width := binary.Varint(src[1:])
	if width <= 0 {
		return t, nil, errTime
	}
	n, text, err := length(src[1+width:], 0)
	if err != nil || n > len(text) {
		return t, nil, errTime
	}
	t, rest = zone{kind, int(offset), unsafe.String(unsafe.SliceData(text), n)}.place(t), text[n:]
	*r = timeReader{second, src[:len(src)-len(rest)], t.Location()}
	return t, rest, nil
}
