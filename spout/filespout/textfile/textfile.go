// Package textfile reads the text of a file that may be compressed, still growing, or replaced between two runs.
// Package filespout is built on it. Use it for a spout that splits the text into records itself.
//
// The text is what is left once gzip is decompressed, leading NUL bytes and a byte order mark are dropped, and
// UTF-16 with a byte order mark is converted to UTF-8. Offsets count the text's bytes, so a [Mark] that is taken
// in a file also holds in a compressed copy.
package textfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	blockSize = 64 << 10
	// A mark checks the first sumSize bytes of a text, and the tailSize bytes before it. The first headSize have
	// checks of their own, by which most other texts are told apart at a glance.
	headSize = 1 << 10
	tailSize = 4 << 10
	sumSize  = 4 << 20
)

// Reader buffers a part of a text, called its window. [Reader.Fill] extends the window, and [Reader.Discard]
// shrinks it.
type Reader struct {
	input   input
	source  io.Reader // the input, unpacked; nil before the first Fill
	packed  bool
	decoder transform.Transformer
	raw     []byte // read from the source, and not yet decoded
	err     error  // what the source returned with raw
	begun   bool   // the decoder has seen the start
	wide    bool   // that was the mark of UTF-16

	head   []byte
	buf    []byte // the window, after up to tailSize bytes of what came before
	next   int    // where the window begins in buf
	offset int64  // and in the text
	sum    uint32 // of the text before buf, as far as a mark checks it
	// firstEnd is where the text ended when Settle was first called, or 0.
	firstEnd int64
}

// Open returns a reader of a regular file. It reads nothing yet.
func Open(path string) (*Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := NewReader(nil)
	r.input.file = file
	return r, nil
}

// NewReader returns a reader of a stream, whose end is final.
func NewReader(stream io.Reader) *Reader {
	return &Reader{input: input{stream: stream}, decoder: unicode.BOMOverride(transform.Nop)}
}

// Close closes the file, if the reader has opened one. It may overlap other calls.
func (r *Reader) Close() error {
	if r.input.file == nil {
		return nil
	}
	return r.input.file.Close()
}

// Stat describes the open file. For a stream it fails.
func (r *Reader) Stat() (fs.FileInfo, error) { return r.input.file.Stat() }

// Compressed reports whether the text is unpacked from gzip. It is known after the first Fill.
func (r *Reader) Compressed() bool { return r.packed }

// Progress returns how many bytes of the file or stream have been consumed, before any decompression.
func (r *Reader) Progress() int64 { return r.input.offset }

// Head returns the text's first KiB, as far as it has been read.
func (r *Reader) Head() []byte { return r.head }

// Offset returns where the window begins. Call Window first.
func (r *Reader) Offset() int64 { return r.offset }

// Window returns the text that has been read and not discarded. It is valid until the next Fill, and must not be
// changed. It never begins with the second half of a CRLF.
func (r *Reader) Window() []byte {
	if r.next > 0 && r.next < len(r.buf) && r.buf[r.next-1] == '\r' && r.buf[r.next] == '\n' {
		r.Discard(1)
	}
	return r.buf[r.next:]
}

// Discard drops the window's first n bytes.
func (r *Reader) Discard(n int) { r.next, r.offset = r.next+n, r.offset+int64(n) }

// end returns where the window ends.
func (r *Reader) end() int64 { return r.offset + int64(len(r.buf)-r.next) }

// Fill adds to the window. It returns io.EOF if there is no more, after which a file may still grow; [ErrChanged]
// if the file no longer holds what was read from it; and [ErrCutOff] if gzip data ends too soon.
func (r *Reader) Fill() error {
	if r.source == nil {
		r.start()
	}
	if old := r.next - tailSize; old > 0 {
		r.sum = r.sumTo(r.offset - tailSize)
		r.buf, r.next = r.buf[:copy(r.buf, r.buf[old:])], tailSize
	}
	for !r.decode() {
		if err := r.err; err != nil {
			if errors.Is(err, io.EOF) && r.mayGrow() {
				r.err = nil
			}
			return err
		}
		var n int
		if !r.begun || r.wide {
			n, r.err = r.source.Read(r.raw[len(r.raw):cap(r.raw)])
			r.raw = r.raw[:len(r.raw)+n]
			continue
		}
		n, r.err = r.source.Read(r.spare(blockSize)) // UTF-8 needs no decoder past its start
		if n > 0 {
			r.extend(n)
			break
		}
	}
	return nil
}

// spare returns n bytes of room after the window.
func (r *Reader) spare(n int) []byte {
	r.buf = slices.Grow(r.buf, n)
	return r.buf[len(r.buf) : len(r.buf)+n]
}

// extend adds the first n spare bytes to the window.
func (r *Reader) extend(n int) {
	fresh := r.buf[len(r.buf) : len(r.buf)+n]
	r.head = append(r.head, fresh[:min(n, headSize-len(r.head))]...)
	r.buf = r.buf[:len(r.buf)+n]
}

func (r *Reader) mayGrow() bool { return r.input.file != nil && !r.packed }

// start reads the first bytes, and unpacks them if need be.
func (r *Reader) start() {
	const layers = 2 // a download may have been compressed again
	r.source = &r.input
	for depth := 0; ; depth++ {
		r.raw = make([]byte, blockSize)
		n, err := io.ReadAtLeast(r.source, r.raw, len(gzipMagic))
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = io.EOF
		}
		r.raw, r.err = r.raw[:n], err
		if depth == layers || !bytes.HasPrefix(r.raw, []byte(gzipMagic)) {
			return
		}
		r.source, r.packed = &unzipper{from: io.MultiReader(bytes.NewReader(r.raw), r.source)}, true
	}
}

// decode moves what it can from raw to the window, and reports whether that has grown.
func (r *Reader) decode() bool {
	raw := r.raw
	if !r.begun {
		raw = trimHole(raw)
	}
	var written, used int
	if len(raw) > 0 {
		// The decoder would wait for three bytes, although valid UTF-8 that is shorter begins no mark.
		last := errors.Is(r.err, io.EOF) && !r.mayGrow() || !r.begun && len(raw) < 3 && utf8.Valid(raw)
		written, used, _ = r.decoder.Transform(r.spare(2*len(raw)+utf8.UTFMax), raw, last) // It can only lack input.
	}
	if !r.begun && used > 0 {
		r.begun, r.wide = true, raw[0] >= 0xfe
	}
	r.raw = r.raw[:copy(r.raw, raw[used:])]
	r.extend(written)
	return written > 0
}

// trimHole drops the NUL bytes that come first in a file that was truncated under a writer without O_APPEND.
func trimHole(raw []byte) []byte { return bytes.TrimLeft(raw, "\x00") }
