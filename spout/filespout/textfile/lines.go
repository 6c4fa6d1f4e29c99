package textfile

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/gale-stream/gale/connector"
)

// CutLine returns the first line of text, and its size with its ending: LF, CRLF or CR. If it has none, the size is 0.
func CutLine(text []byte) (line []byte, size int) {
	const stride = 512 // so that a text with no LF is not searched to its end for each line
	for from := 0; from < len(text); from += stride {
		part := text[from:min(from+stride, len(text))]
		end := bytes.IndexByte(part, '\n')
		if end >= 0 {
			part = part[:end]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			end = cr
		}
		if end < 0 {
			continue
		}
		end += from
		if text[end] == '\r' && end+1 < len(text) && text[end+1] == '\n' {
			return text[:end:end], end + 2
		}
		return text[:end:end], end + 1
	}
	return text, 0
}

func endsLine(b byte) bool { return b == '\n' || b == '\r' }

// Patience is how long a file must have been left alone before its last line counts as whole without an ending.
const Patience = time.Second

// Ending is what [Reader.Settle] has found out about a last line.
type Ending int

const (
	// Whole means that the line is taken to be all there. If it is not, a later run learns that from [Reader.Outgrown].
	Whole Ending = iota
	// Grown means that more of it has come, and is in the window.
	Grown
	// Later means that a writer is at work, and began the line after the reader first reached the end. It is left
	// for a later run, or else this one might never end.
	Later
)

// Settle is for a run that stops at the end of the text, and has reached it in the middle of a line, which is all
// that the window holds. It waits until the file grows, or has been left alone for [Patience].
func (r *Reader) Settle(ctx context.Context) (Ending, error) {
	if !r.mayGrow() {
		return Whole, nil
	}
	info, err := r.Stat()
	if err != nil {
		return 0, err
	}
	if r.firstEnd == 0 {
		r.firstEnd = r.end()
	}
	// A file's server may have a clock that is a little ahead.
	for until := time.Now().Add(Patience - time.Since(info.ModTime()).Abs()); ; {
		switch err := r.Fill(); {
		case err == nil && r.offset >= r.firstEnd:
			return Later, nil
		case !errors.Is(err, io.EOF):
			return Grown, err
		case !time.Now().Before(until):
			return Whole, nil
		}
		if !connector.Sleep(ctx, Patience/50) {
			return 0, ctx.Err()
		}
	}
}
