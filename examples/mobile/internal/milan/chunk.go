package milan

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

const (
	chunkSize = 64 << 10
	// maxLine is the length of the longest line, without its end.
	maxLine = 1 << 20
)

var errLongLine = errors.New("the line is longer than 1 MiB")

// chunker cuts text into runs of whole lines, so that many lines share one allocation.
type chunker struct {
	r       io.Reader
	buf     []byte // the start of a line whose end has not been read
	afterCR bool   // the last byte read was a carriage return
	err     error
}

// next returns the lines that are at hand, each ended by "\n" or "\r\n". It waits only if there is
// none. A line that an error cuts short is not returned.
func (c *chunker) next() (string, error) {
	for c.err == nil {
		old := len(c.buf)
		c.buf = slices.Grow(c.buf, chunkSize)
		var n int
		n, c.err = c.r.Read(c.buf[old : old+chunkSize])
		fresh := c.mendLineEnds(c.buf[old : old+n])
		c.buf = c.buf[:old+len(fresh)]

		first, _, ended := bytes.Cut(fresh, []byte("\n"))
		if old+len(bytes.TrimSuffix(first, []byte("\r"))) > maxLine {
			c.err = errLongLine
		} else if ended {
			return c.take(old + bytes.LastIndexByte(fresh, '\n') + 1), nil
		}
	}
	if errors.Is(c.err, io.EOF) && len(c.buf) > 0 {
		return c.take(len(c.buf)) + "\n", nil
	}
	return "", c.err
}

func (c *chunker) take(n int) string {
	chunk := string(c.buf[:n])
	c.buf = c.buf[:copy(c.buf, c.buf[n:])]
	return chunk
}

// mendLineEnds turns each lone carriage return into a line feed, in place. One that comes last
// counts as lone, and a line feed that then follows it is dropped.
func (c *chunker) mendLineEnds(text []byte) []byte {
	if len(text) == 0 {
		return text
	}
	afterCR := c.afterCR
	c.afterCR = text[len(text)-1] == '\r'
	if afterCR && text[0] == '\n' {
		text = text[:copy(text, text[1:])]
	}
	for rest := text; ; {
		i := bytes.IndexByte(rest, '\r')
		if i < 0 {
			return text
		}
		if i+1 == len(rest) || rest[i+1] != '\n' {
			rest[i] = '\n'
		}
		rest = rest[i+1:]
	}
}
