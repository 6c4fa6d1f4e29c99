package milan

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/gale-stream/gale/spout/filespout/textfile"
)

// maxLine is the length of the longest line, without its end.
const maxLine = 1 << 20

var errLongLine = errors.New("the line is longer than 1 MiB")

// chunker cuts text into runs of whole lines, so that many lines share one allocation.
type chunker struct {
	text *textfile.Reader
	// chunk is the last that was returned, and from its offset in the text.
	chunk string
	from  int64
	// ended is set once a last line with no ending has been returned, or left for a later run.
	ended bool
}

// next returns the lines that are at hand. Each ends in "\n" or "\r\n", but for the text's last, which then comes
// alone. It waits only if there is none. A line that an error cuts short is not returned.
func (c *chunker) next(ctx context.Context) (string, error) {
	for !c.ended {
		window := c.text.Window()
		first, size := textfile.CutLine(window)
		switch {
		case len(first) > maxLine:
			return "", errLongLine
		case size > 0:
			return c.take(window[:bytes.LastIndexAny(window, "\r\n")+1]), nil
		}
		if err := c.text.Fill(); err == nil {
			continue
		} else if !errors.Is(err, io.EOF) || len(first) == 0 {
			return "", err
		}
		ending, err := c.text.Settle(ctx)
		if err != nil {
			return "", err
		}
		if c.ended = ending != textfile.Grown; ending == textfile.Whole {
			return c.take(c.text.Window()), nil
		}
	}
	return "", io.EOF
}

// take makes the start of the window the chunk. Each lone carriage return becomes a line feed.
func (c *chunker) take(lines []byte) string {
	var chunk strings.Builder
	chunk.Grow(len(lines))
	done := 0
	for at := 0; ; {
		cr := bytes.IndexByte(lines[at:], '\r')
		if cr < 0 {
			break
		}
		if at += cr + 1; at == len(lines) || lines[at] != '\n' {
			chunk.Write(lines[done : at-1])
			chunk.WriteByte('\n')
			done = at
		}
	}
	chunk.Write(lines[done:])
	c.chunk, c.from = chunk.String(), c.text.Offset()
	c.text.Discard(len(lines))
	return c.chunk
}

// mark returns the place before the chunk's last n lines. If that is its start, it returns the text's.
func (c *chunker) mark(n uint64) textfile.Mark {
	end := len(c.chunk)
	for ; n > 0 && end > 0; n-- {
		end = strings.LastIndexByte(c.chunk[:end-1], '\n') + 1
	}
	if end == 0 {
		return textfile.Mark{}
	}
	return c.text.Mark(c.from, c.from+int64(end))
}
