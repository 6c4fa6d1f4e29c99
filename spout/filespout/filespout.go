// Package filespout reads the lines of text files or the rows of CSV files, and can follow files as they grow and
// are rotated.
//
// The spout identifies a file by its content, not by its name or inode. So each record is read once even if its
// file is renamed, copied and truncated, compressed, or replaced by a longer copy.
package filespout

import (
	"errors"
	"unicode/utf8"

	"github.com/gale-stream/gale/spout"
)

// Config says which files to read, and how.
type Config[T any] struct {
	// Paths are the names of files, or patterns of [path/filepath.Match]. Each file is read by one
	// task, so on a cluster every host must see the same files.
	Paths []string
	// Follow waits for more lines and new files, instead of ending.
	Follow bool
	// Header is the number of lines to skip at the top of each file. CSV finds its header by itself.
	Header int
	// MaxLine is the length in bytes past which a line or row is a dead letter. The default is 1 MiB.
	MaxLine int

	// CSV, if set, reads each row into the struct T, in place of Decode.
	CSV *CSV
	// Decode makes a tuple of a line. The default reads it as JSON. Blank lines are skipped.
	Decode func(Line) (T, error)
	// DeadLetter receives each record that cannot be decoded, and the start of each record that is too long. If it
	// is nil, such records are failed roots.
	DeadLetter func(l Line, cause error)
}

// Line is a line of a file, or a row of CSV.
type Line struct {
	Path string
	// Number counts from 1. A row that spans lines has the number of its first.
	Number int64
	// Text has no line ending. It is overwritten after the call, so copy what you keep.
	Text []byte
}

var errNotUTF8 = errors.New("the text is not UTF-8; save the file as UTF-8")

// Text is a Decode that makes a string of each line. It refuses a line that is not valid UTF-8.
func Text(l Line) (string, error) {
	if !utf8.Valid(l.Text) {
		return "", errNotUTF8
	}
	return string(l.Text), nil
}

// New returns the constructor of the spout. A line ends in LF, CRLF or CR. gzip files are decompressed. A byte
// order mark is dropped, and text with a UTF-16 byte order mark is converted to UTF-8.
func New[T any](c Config[T]) func() spout.Resumable[T] {
	return func() spout.Resumable[T] { return &fileSpout[T]{config: c} }
}
