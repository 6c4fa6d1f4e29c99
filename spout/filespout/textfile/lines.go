package textfile

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/gale-stream/gale/connector"
)

// CutLine returns the first line of text, and its size including the line ending: LF, CRLF or CR. If there is no
// line ending, the size is 0.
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

// Patience is how long a file must stay unchanged before a last line that has no line ending counts as whole.
const Patience = time.Second

// Ending is what [Reader.Settle] has found out about a last line.
type Ending int

const (
	// Whole means that the line counts as complete. If it was not, a later run finds out from [Reader.Outgrown].
	Whole Ending = iota
	// Grown means that more of the line has been written, and is now in the window.
	Grown
	// Later means that a writer began the line after the reader first reached the end. The line is left for a
	// later run, since this run might otherwise never end.
	Later
)

// Settle decides what to do with a last line that has no line ending, in a run that stops at the end of the text.
// The window must hold just that line. Settle waits until the file grows, or has stayed unchanged for [Patience].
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
