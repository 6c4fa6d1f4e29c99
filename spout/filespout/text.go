package filespout

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/filespout/textfile"
)

// file is an entry that is watched from one listing to the next.
type file struct {
	entry
	// order is its turn among the files, and changed is when it was last seen to change.
	order   int
	changed time.Time
	// unlisted is set once no path leads to it.
	unlisted bool
	// text is the one that it holds. It is nil until that is settled, and for a file that is not the task's to read.
	text *text
	// sample is nil if it has changed since it was last looked into.
	sample *sample
	// original is a text that it may be a copy of. It is nil again when the file changes, but suspicion lasts.
	original  *text
	suspicion suspicion
	// warned is the last of its faults that was logged.
	warned string
}

// suspicion says since when a file has seemed to be a copy of a text.
type suspicion struct {
	of    *text
	since time.Time
}

// sample is what a file's start shows.
type sample struct {
	// fault says why it cannot be read. empty is set if it has no record of data so far.
	fault error
	empty bool
	// open is set if its first record has no ending, so that the key may yet change.
	open       bool
	compressed bool
	key        key
	head       []byte
}

// unseen reports whether the file has yet to be looked into, or has changed while it was.
func (f *file) unseen() bool {
	return f.sample == nil || errors.Is(f.sample.fault, errMoved) || errors.Is(f.sample.fault, textfile.ErrChanged)
}

// readable reports whether the file's text is known to have a record.
func (f *file) readable() bool { return f.sample != nil && f.sample.fault == nil && !f.sample.empty }

// text is a run of records that grows at its end, in whichever file holds it for now. It is a partition, whose
// offsets are the numbers of lines.
type text struct {
	partition string
	key       key
	// mine is set if this task reads it. Others are watched only so that their positions can be forgotten.
	mine bool
	// next is the first line that has not been emitted, or 0 if none has.
	next int64
	note note
	// stored and storedNext are the note and the position that this run is known to have given the engine.
	stored     note
	storedNext int64
	// unmarked is set for a position of format 1, until its file is found.
	unmarked bool
	// head is its start, if this run has seen that. size is the most that its plain file is known to have held.
	head []byte
	size int64

	// file is nil if the text has been missing since lost. path is where it last was.
	file  *file
	lost  time.Time
	path  string
	order int

	// final is set once its writer is taken to have done with it, and no longer copy has been found.
	final bool

	turn   turn
	cursor *cursor   // nil unless the file is open
	used   time.Time // when it was last read
	lag    int64     // as last reported
}

// turn says whether a text is to be read.
type turn int

const (
	caughtUp turn = iota
	due
	// stalled is due again after the next listing.
	stalled
)

// position returns that of the last line that has been emitted.
func (t *text) position() spout.Position {
	return spout.Position{Partition: t.partition, Offset: t.next - 1}
}

// reads reports whether the task takes records from the text's file.
func (t *text) reads() bool { return t.mine && t.file != nil && t.file.role != former }

// adrift reports whether the text is left only in an open file that has been deleted or moved away.
func (t *text) adrift() bool { return t.file != nil && t.file.unlisted }

// retired reports whether the text has been rotated away, so that its writer will soon have done with it.
func (t *text) retired() bool {
	return t.file.unlisted || t.file.role != named || filepath.Base(t.file.path) != filepath.Base(t.note.origin)
}

// resembles reports whether a file begins as the text does, as far as both are known.
func (t *text) resembles(f *file) bool {
	n := min(len(t.head), len(f.sample.head))
	if t.file == nil && t.note.mark.End() > 0 { // what was not emitted may have been mended
		n = int(min(int64(n), t.note.mark.End()))
	}
	return bytes.Equal(t.head[:n], f.sample.head[:n]) && t.note.mark.Admits(f.sample.head)
}

// wasIn reports whether this run has found the text in a file, which at most has grown since.
func (t *text) wasIn(f *file) bool {
	return t.file == f || t.head != nil && t.note.inode == f.id.inode && t.path == f.path && t.size > 0 && t.size < f.size
}

// homeless reports whether the text may move to another file: it has none, or has been read to the end of one
// that is no longer listed.
func (t *text) homeless() bool { return t.file == nil || t.adrift() && t.turn == caughtUp }

// saw takes the state of the text's open file, which has just been found to hold it still.
func (t *text) saw(info fs.FileInfo, grown bool) {
	t.head, t.note.modified = t.cursor.Head(), info.ModTime().UnixNano()
	if !t.cursor.Compressed() {
		t.size = max(t.file.size, t.cursor.Progress())
	}
	if grown {
		t.file.changed, t.final = time.Now(), false
	}
}

// hasFragment reports whether the window, at the end of the file, holds the start of a record that is yet to be emitted.
func (t *text) hasFragment() bool {
	c := t.cursor
	return !isBlank(c.Window()) && (c.line+1 >= t.next || c.Outgrown(t.note.mark))
}

// estimate returns about how many lines are left, from the length of those so far.
func (t *text) estimate() int64 {
	read := t.cursor.Progress()
	return max(1, int64(float64(t.file.size-read)*float64(t.cursor.line)/float64(read+1)))
}
