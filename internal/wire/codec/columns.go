package codec

import (
	"encoding/binary"
	"slices"
	"time"
	"unsafe"
)

// A table is several values of a [plan.shallow] type, side by side in memory. It is encoded a column at a time, so
// that each step of the plan is looked at once, and not once for each value. A column holds its step's encodings
// end to end. That of a string starts with its size, in 4 bytes.
type table struct {
	*plan
	first unsafe.Pointer
	rows  int
}

// column is the part of each of a table's values that one step handles.
type column struct {
	first        unsafe.Pointer
	stride, rows int
}

func (t table) column(s *step) column { return column{unsafe.Add(t.first, s.offset), t.size, t.rows} }

func (c column) at(row int) unsafe.Pointer { return unsafe.Add(c.first, row*c.stride) }

// within returns how many rows take no more than so many bytes, leaving aside long lengths and the zones of times.
func (t table) within(room int) int {
	texts := make([]column, 0, 8)
	for i := range t.steps {
		if s := &t.steps[i]; s.op == opString {
			texts = append(texts, t.column(s))
		}
	}
	for row := range t.rows {
		room -= t.least
		for _, c := range texts {
			room -= len(*(*string)(c.at(row)))
		}
		if room < 0 {
			return row
		}
	}
	return t.rows
}

// append appends the columns. It gives up if the zones of times take dst beyond most bytes.
func (t table) append(dst []byte, most int) (_ []byte, ok bool) {
	for i := range t.steps {
		switch s := &t.steps[i]; s.op {
		case opString:
			dst = t.column(s).appendStrings(dst)
		case opTime:
			if dst = t.column(s).appendTimes(dst, most); len(dst) > most {
				return nil, false
			}
		default:
			dst = t.column(s).appendFixed(dst, s.n)
		}
	}
	return dst, true
}

// fill sets the values from the columns, which must be all of src.
func (t table) fill(src []byte) (err error) {
	for i := range t.steps {
		switch s := &t.steps[i]; s.op {
		case opString:
			src, err = t.column(s).fillStrings(src)
		case opTime:
			src, err = t.column(s).fillTimes(src)
		default:
			src, err = t.column(s).fillFixed(src, s)
		}
		if err != nil {
			return err
		}
	}
	if len(src) > 0 {
		return errTrailing
	}
	return nil
}

func (c column) appendFixed(dst []byte, width int) []byte {
	at := len(dst)
	dst = slices.Grow(dst, c.rows*width)[:at+c.rows*width]
	c.copyTo(column{addressOf(dst[at:]), width, c.rows}, width)
	return dst
}

func (c column) fillFixed(src []byte, s *step) ([]byte, error) {
	size := c.rows * s.n
	if len(src) < size {
		return nil, errShort
	}
	if s.op == opBools && slices.Max(src[:size]) > 1 {
		return nil, errFlag
	}
	column{addressOf(src), s.n, c.rows}.copyTo(c, s.n)
	return src[size:], nil
}

func (c column) copyTo(to column, width int) {
	if width == 8 { // the commonest, and then no call is needed
		for row := range c.rows {
			*(*[8]byte)(to.at(row)) = *(*[8]byte)(c.at(row))
		}
		return
	}
	for row := range c.rows {
		copy(bytesAt(to.at(row), width), bytesAt(c.at(row), width))
	}
}

func (c column) appendStrings(dst []byte) []byte {
	dst = append(dst, 0, 0, 0, 0)
	start := len(dst)
	for row := range c.rows {
		text := *(*string)(c.at(row))
		dst = append(binary.AppendUvarint(dst, uint64(len(text))), text...)
	}
	binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

// fillStrings copies the column a block at a time, lengths and all, and has the strings refer to those copies. As
// with a [Slab], a short string keeps at most one block alive.
func (c column) fillStrings(src []byte) (rest []byte, err error) {
	if len(src) < 4 || uint64(binary.LittleEndian.Uint32(src)) > uint64(len(src)-4) {
		return nil, errShort
	}
	end := 4 + int(binary.LittleEndian.Uint32(src))
	src, rest = src[4:end], src[end:]
	var block string
	var from int // how much of the column was left where the block starts
	for row := range c.rows {
		var n int
		if n, src, err = length(src, 0); err != nil || n > len(src) {
			return nil, errLength
		}
		if n == 0 {
			continue
		}
		at := from - len(src)
		if at < 0 || at+n > len(block) {
			block, from, at = string(src[:min(max(n, blockSize), len(src))]), len(src), 0
		}
		*(*string)(c.at(row)), src = block[at:at+n], src[n:]
	}
	if len(src) > 0 {
		return nil, errTrailing
	}
	return rest, nil
}

// appendTimes stops once dst is beyond most bytes.
func (c column) appendTimes(dst []byte, most int) []byte {
	var w timeWriter
	for row := 0; row < c.rows && len(dst) <= most; row++ {
		dst = w.append(dst, *(*time.Time)(c.at(row)))
	}
	return dst
}

func (c column) fillTimes(src []byte) (_ []byte, err error) {
	var r timeReader
	for row := 0; row < c.rows && err == nil; row++ {
		*(*time.Time)(c.at(row)), src, err = r.read(src)
	}
	return src, err
}

func addressOf(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }
