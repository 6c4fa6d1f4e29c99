package stored

import (
	"encoding/binary"
	"errors"
	"math"
)

// A major type is the top three bits of an item's first byte.
type major byte

const (
	majorUint major = iota << 5
	majorNegative
	majorBytes
	majorText
	majorArray
	majorMap
	majorTag
	majorSimple
)

// These are whole first bytes.
const (
	firstFalse   = 0xf4
	firstTrue    = 0xf5
	firstNull    = 0xf6
	firstFloat16 = 0xf9
	firstFloat32 = 0xfa
	firstFloat64 = 0xfb
	firstBreak   = 0xff
)

// Gale's own tags. They are not registered, since nothing else reads them.
const (
	tagFormat2 = 0x6700 + iota
	tagPointer
	tagTime
	tagMethods = 0x6710
)

var (
	errShort     = errors.New("the data ends too soon")
	errMalformed = errors.New("the data is malformed")
)

// appendHead appends the start of an item: its value, length or tag.
func appendHead(dst []byte, m major, n uint64) []byte {
	switch first := byte(m); {
	case n < 24:
		return append(dst, first|byte(n))
	case n <= math.MaxUint8:
		return append(dst, first|24, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, first|25), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(dst, first|26), uint32(n))
	default:
		return binary.BigEndian.AppendUint64(append(dst, first|27), n)
	}
}

func appendString[S string | []byte](dst []byte, m major, s S) []byte {
	return append(appendHead(dst, m, uint64(len(s))), s...)
}

// A head is the start of an item.
type head struct {
	first byte
	n     uint64
}

func (h head) major() major { return major(h.first & 0xe0) }

func (h head) is(tag uint64) bool { return h.major() == majorTag && h.n == tag }

// open reports whether the item has no length, and ends at a break. Only users' methods wrote such items.
func (h head) open() bool { return h.first&0x1f == 31 }

// String says what kind of item it is, for an error.
func (h head) String() string {
	switch {
	case h.first == firstFalse || h.first == firstTrue:
		return "a bool"
	case h.is(tagTime):
		return "a time"
	}
	return [...]string{"an integer", "an integer", "bytes", "a string", "a list", "a struct or map", "a marshalled value", "a float"}[h.first>>5]
}

// A reader holds the data that has not been read.
type reader struct{ data []byte }

// head reads one. A length in it is at most that of the remaining data.
func (r *reader) head() (h head, err error) {
	if len(r.data) == 0 {
		return h, errShort
	}
	h.first, r.data = r.data[0], r.data[1:]
	switch info := h.first & 0x1f; {
	case info < 24:
		h.n = uint64(info)
	case info < 28:
		width := 1 << (info - 24)
		if len(r.data) < width {
			return h, errShort
		}
		for _, b := range r.take(uint64(width)) {
			h.n = h.n<<8 | uint64(b)
		}
	case !h.open():
		return h, errMalformed
	}
	if m := h.major(); m >= majorBytes && m <= majorMap && h.n > uint64(len(r.data)) {
		return h, errShort
	}
	return h, nil
}

// take reads the content of a string whose head has been read.
func (r *reader) take(n uint64) []byte {
	content := r.data[:n:n]
	r.data = r.data[n:]
	return content
}

func (r *reader) byteString() ([]byte, error) {
	h, err := r.head()
	if err != nil {
		return nil, err
	}
	if h.major() != majorBytes || h.open() {
		return nil, errMalformed
	}
	return r.take(h.n), nil
}

// item reads a whole item of any kind, and returns it.
func (r *reader) item() ([]byte, error) {
	start := r.data
	// due counts the items to come, and outer holds the counts around each open item that has begun.
	var outer []uint64
	for due := uint64(1); due > 0 || len(outer) > 0; {
		h, err := r.head()
		if err != nil {
			return nil, err
		}
		if h.first == firstBreak {
			if due > 0 {
				return nil, errMalformed
			}
			due, outer = outer[len(outer)-1], outer[:len(outer)-1]
			continue
		}
		due -= min(due, 1)
		switch m := h.major(); {
		case h.open():
			due, outer = 0, append(outer, due)
		case m == majorBytes, m == majorText:
			r.take(h.n)
		case m == majorArray:
			due += h.n
		case m == majorMap:
			due += 2 * h.n
		case m == majorTag:
			due++
		}
	}
	return start[:len(start)-len(r.data)], nil
}
