package textfile

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// ErrShorter says that a text begins like the text in which a mark was taken, but ends before the mark.
var ErrShorter = errors.New("the file has become shorter")

// ErrTorn is the cause of the loss that a spout reports when [Reader.Outgrown] is true.
var ErrTorn = errors.New("the line was only half written when it was first read, and that half has been counted too")

// rungs is the number of checks of a text's start. They cover 16, 32, ... and at last headSize bytes.
const rungs = 7

func rungSize(i int) int { return headSize >> (rungs - 1 - i) }

// Mark is a position after a record, with checksums of the text's first 4 MiB and of the 4 KiB before that
// position. It says nothing about the text that follows. The zero Mark is the start of any text.
type Mark struct {
	// offset is where reading goes on. If the record had no ending, that is its start, and open is its size.
	offset int64
	open   int
	tail   uint64
	sum    uint32
	head   [rungs]uint32
}

// Mark returns the mark after the record that lies between two offsets, which include its line ending if it has
// one. The record must have been in the window since the last Fill.
func (r *Reader) Mark(from, to int64) Mark {
	m := Mark{offset: to}
	if !endsLine(r.buf[r.index(to)-1]) {
		m.offset, m.open = from, int(to-from)
	}
	m.tail, m.sum = r.tailOf(m), r.sumTo(m.tailStart())
	for i := 0; i < rungs && int64(rungSize(i)) <= to; i++ {
		m.head[i] = uint32(xxhash.Sum64(r.head[:rungSize(i)]))
	}
	return m
}

// index returns where an offset of the text lies in buf. It is negative for one that lies before.
func (r *Reader) index(offset int64) int { return int(max(-1, int64(r.next)+offset-r.offset)) }

func (r *Reader) tailOf(m Mark) uint64 {
	return xxhash.Sum64(r.buf[r.index(m.tailStart()):r.index(m.End())])
}

// tailStart returns where the part that tail checks begins. sum checks what lies before.
func (m Mark) tailStart() int64 { return max(0, m.offset-tailSize) }

// sumTo returns the checksum of the text up to an offset in buf, or of its first sumSize bytes if those are fewer.
func (r *Reader) sumTo(offset int64) uint32 {
	return crc32.Update(r.sum, crc32.IEEETable, r.buf[:max(0, r.index(min(offset, sumSize)))])
}

// End returns the length of the text up to the mark.
func (m Mark) End() int64 { return m.offset + int64(m.open) }

// Open reports whether the record before the mark had no line ending.
func (m Mark) Open() bool { return m.open > 0 }

// Admits reports whether a text that begins with head may be the text in which the mark was taken, or a prefix of
// it.
func (m Mark) Admits(head []byte) bool {
	for i := 0; i < rungs && int64(rungSize(i)) <= min(m.End(), int64(len(head))); i++ {
		if m.head[i] != uint32(xxhash.Sum64(head[:rungSize(i)])) {
			return false
		}
	}
	return true
}

// Resume moves the window forward to a mark or, if the mark is open, to the start of its record. It fails with
// [ErrChanged] or [ErrShorter] unless the mark was taken in this text. In a plain UTF-8 file, it reads only the
// bytes that the mark's checksums cover.
func (r *Reader) Resume(m Mark) error { return r.resume(m, sumSize) }

// Return is a quicker [Reader.Resume], for a file that is known to have held the mark. Like [Reader.Fill], it
// checks only the first KiB and the last 4 KiB.
func (r *Reader) Return(m Mark) error { return r.resume(m, headSize) }

// resume reads at least some of the text's first bytes.
func (r *Reader) resume(m Mark, least int64) error {
	if m.End() == 0 {
		return nil
	}
	for r.end() < m.End() && m.Admits(r.head) {
		r.Discard(int(max(0, min(m.offset, r.end())-r.offset)))
		if gap := m.tailStart() - r.end(); gap > 0 && r.end() >= least && r.mayGrow() && !r.wide {
			r.sum = r.sumTo(r.end())
			if r.end() < sumSize {
				r.sum = m.sum
			}
			r.input.skip(gap)
			r.buf, r.next, r.offset = r.buf[:0], 0, r.end()+gap
		}
		if err := r.Fill(); errors.Is(err, io.EOF) && m.Admits(r.head) {
			return ErrShorter
		} else if err != nil && m.Admits(r.head) {
			return err
		}
	}
	if !m.Admits(r.head) || r.offset > m.offset || r.tailOf(m) != m.tail || r.sumTo(m.tailStart()) != m.sum {
		return ErrChanged
	}
	r.Discard(int(m.offset - r.offset))
	return nil
}

// Outgrown reports whether the window begins with the record of an open mark, and that record has since grown. The
// record was then read half written. The spout should emit it again whole, and report one root as lost, with
// [ErrTorn].
func (r *Reader) Outgrown(m Mark) bool {
	window := r.Window()
	return m.Open() && r.offset == m.offset && len(window) > m.open && !endsLine(window[m.open])
}

// String returns the form in which a mark is stored. It has no spaces.
func (m Mark) String() string {
	s := fmt.Appendf(nil, "%d+%d/%016x/%08x/", m.offset, m.open, m.tail, m.sum)
	for _, check := range m.head {
		s = fmt.Appendf(s, "%08x", check)
	}
	return string(s)
}

// ParseMark reads what [Mark.String] has returned.
func ParseMark(s string) (m Mark, err error) {
	fields := []any{&m.offset, &m.open, &m.tail, &m.sum}
	for i := range m.head {
		fields = append(fields, &m.head[i])
	}
	_, err = fmt.Sscanf(s, "%d+%d/%x/%x/"+strings.Repeat("%8x", rungs), fields...)
	if err != nil || m.offset < 0 || m.open < 0 || m.End() < 0 || m.String() != s {
		return Mark{}, fmt.Errorf("%.100q is not a place in a file", s)
	}
	return m, nil
}
