package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
)

var (
	// ErrChanged says that the file no longer holds the text that was read from it.
	ErrChanged = errors.New("the file was truncated or rewritten")
	// ErrCutOff says that gzip data ends too soon, perhaps because it is still being written.
	ErrCutOff = errors.New("the gzip data is cut off")
)

// input reads a stream, or else a file. It returns a file's bytes only if they go on from those before.
type input struct {
	stream io.Reader
	file   *os.File
	offset int64
	// first and last are the bytes that must still be in the file after each read.
	first, last excerpt
	scratch     []byte
}

type excerpt struct {
	at    int64
	bytes []byte
}

func (in *input) Read(p []byte) (n int, err error) {
	if in.file == nil {
		n, err = in.stream.Read(p)
		in.offset += int64(n)
		return n, err
	}
	n, err = in.file.ReadAt(p, in.offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	for _, e := range [...]excerpt{in.first, in.last} {
		if err := in.verify(e); err != nil {
			return 0, err
		}
	}
	if n == 0 {
		return 0, err
	}
	in.remember(p[:n])
	return n, nil
}

func (in *input) verify(e excerpt) error {
	in.scratch = append(in.scratch[:0], e.bytes...)
	switch _, err := in.file.ReadAt(in.scratch, e.at); {
	case errors.Is(err, io.EOF), !bytes.Equal(in.scratch, e.bytes):
		return ErrChanged
	default:
		return err
	}
}

func (in *input) remember(fresh []byte) {
	in.offset += int64(len(fresh))
	start := fresh
	if len(in.first.bytes) == 0 {
		start = trimHole(fresh)
		in.first.at = in.offset - int64(len(start))
	}
	in.first.bytes = append(in.first.bytes, start[:min(len(start), headSize-len(in.first.bytes))]...)

	fresh = fresh[max(0, len(fresh)-tailSize):]
	kept := in.last.bytes[max(0, len(in.last.bytes)+len(fresh)-tailSize):]
	in.last.bytes = append(append(in.last.bytes[:0], kept...), fresh...)
	in.last.at = in.offset - int64(len(in.last.bytes))
}

// skip passes over n bytes of the file, unread.
func (in *input) skip(n int64) { in.offset, in.last = in.offset+n, excerpt{} }

const gzipMagic = "\x1f\x8b"

// unzipper is a gzip reader whose errors say what happened to the file.
type unzipper struct {
	from io.Reader
	z    *gzip.Reader
}

func (u *unzipper) Read(p []byte) (n int, err error) {
	if u.z == nil {
		u.z, err = gzip.NewReader(u.from)
	}
	if err == nil {
		n, err = u.z.Read(p)
	}
	switch {
	case err == nil, errors.Is(err, io.EOF), errors.Is(err, ErrChanged), errors.Is(err, ErrCutOff):
		return n, err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return n, ErrCutOff
	}
	return n, fmt.Errorf("the gzip data cannot be read: %w", err)
}
