package filespout

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	blockSize = 64 << 10
	// overlap is how much of what was read last is read again, to see that the file still holds it.
	overlap = 256
)

var (
	errRewritten  = errors.New("the file was truncated or rewritten")
	errCompressed = errors.New("the file is compressed; unpack it first")
)

// tail reads a file from its start, as far as it has been written.
type tail struct {
	offset   int64
	seen     []byte // the bytes just before offset
	decoder  transform.Transformer
	splitter splitter
}

func newTail(maxLine int) tail {
	return tail{decoder: unicode.BOMOverride(transform.Nop), splitter: splitter{limit: maxLine}}
}

// buffers are scratch space, which a task's files share.
type buffers struct {
	raw  [overlap + blockSize]byte
	text [2 * (overlap + blockSize)]byte
}

// read passes on the lines that end in the next block, and reports whether it got any further. If the
// file is final, its end also ends a line; if not, that line may be half written.
func (t *tail) read(file io.ReaderAt, b *buffers, final bool, each eachLine) (advanced bool, err error) {
	n, err := file.ReadAt(b.raw[:], t.offset-int64(len(t.seen)))
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	fresh, intact := bytes.CutPrefix(b.raw[:n], t.seen)
	if !intact {
		return false, errRewritten
	}
	if t.offset == 0 && isCompressed(fresh) {
		return false, errCompressed
	}
	ended := final && n < len(b.raw)
	// The decoder waits for three bytes, in case they are a byte order mark.
	short := t.offset == 0 && len(fresh) > 0 && len(fresh) < 3 && fresh[0] < 0x80
	written, used, err := t.decoder.Transform(b.text[:], fresh, ended || short)
	if err != nil && !errors.Is(err, transform.ErrShortSrc) {
		return false, err
	}
	upTo := len(t.seen) + used
	t.offset, t.seen = t.offset+int64(used), append(t.seen[:0], b.raw[max(0, upTo-overlap):upTo]...)
	t.splitter.split(b.text[:written], each)
	if ended {
		t.splitter.finish(each)
	}
	return used > 0, nil
}

// isCompressed knows gzip, zstd, xz and zip.
func isCompressed(start []byte) bool {
	for _, magic := range []string{"\x1f\x8b", "\x28\xb5\x2f\xfd", "\xfd7zXZ", "PK\x03\x04"} {
		if bytes.HasPrefix(start, []byte(magic)) {
			return true
		}
	}
	return false
}
