// Package worklog keeps what workers print on their supervisor's disk, and serves it over NATS.
package worklog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gale-stream/gale/internal/control"
)

const (
	// A log is one stream of lines, cut into segments that are named by their offset in it.
	segmentSize  = 4 << 20
	keptSegments = 4
	pageSize     = 256 << 10

	timeLayout = "2006-01-02T15:04:05.000000Z"
)

// Line is one line of a worker's output.
type Line struct {
	Time   time.Time `json:"time"`
	Worker int       `json:"worker"`
	// Text has no newline, and may hold any other byte.
	Text string `json:"text"`
}

// notePrefix starts the lines that are the supervisor's.
const notePrefix = "supervisor: "

// IsNote reports whether the line tells of the worker's start or end, and is not its output.
func (l Line) IsNote() bool { return strings.HasPrefix(l.Text, notePrefix) }

func (l Line) appendTo(b []byte) []byte {
	return fmt.Appendf(l.Time.UTC().AppendFormat(b, timeLayout), " %d %s\n", l.Worker, l.Text)
}

// parse skips what is not a line, such as one that a crash has torn.
func parse(page []byte) (lines []Line) {
	for text := range strings.Lines(string(page)) {
		stamp, text, _ := strings.Cut(strings.TrimSuffix(text, "\n"), " ")
		number, text, _ := strings.Cut(text, " ")
		at, timeErr := time.Parse(timeLayout, stamp)
		if worker, err := strconv.Atoi(number); err == nil && timeErr == nil {
			lines = append(lines, Line{Time: at, Worker: worker, Text: text})
		}
	}
	return lines
}

// Store holds a log for each submission. It is safe for concurrent use.
type Store struct {
	// Dir returns the folder of a submission's log.
	Dir func(control.ID) string

	mu sync.Mutex
}

// append adds lines to a log, and removes its oldest segments.
func (s *Store) append(id control.ID, lines []Line) error {
	var text []byte
	for _, l := range lines {
		text = l.appendTo(text)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	dir := s.Dir(id)
	starts, err := segments(dir)
	if err != nil {
		return err
	}
	var start int64
	if len(starts) == 0 {
		err = os.MkdirAll(dir, 0o700)
	} else if start, err = current(dir, starts[len(starts)-1]); start > starts[len(starts)-1] {
		for _, old := range starts[:max(0, len(starts)+1-keptSegments)] {
			err = errors.Join(err, os.Remove(segmentPath(dir, old)))
		}
	}
	if err != nil {
		return err
	}
	file, err := os.OpenFile(segmentPath(dir, start), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

// current returns the segment to write to: the last, or the one after it.
func current(dir string, last int64) (int64, error) {
	info, err := os.Stat(segmentPath(dir, last))
	if err != nil || info.Size() < segmentSize {
		return last, err
	}
	return last + info.Size(), nil
}

// page is a run of whole lines. An empty one is at the end of the log.
type page struct {
	Text []byte `json:"text"`
	// Next is the offset after it.
	Next  int64  `json:"next"`
	Error string `json:"error,omitempty"`
}

// read returns the page at an offset or, if that was deleted, at the next offset that is still kept.
func (s *Store) read(id control.ID, from int64) (page, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	dir := s.Dir(id)
	starts, err := segments(dir)
	if err != nil {
		return page{}, err
	}
	if from == lastPage {
		return readLast(dir, starts)
	}
	buffer := make([]byte, pageSize)
	for _, start := range starts {
		from = max(from, start)
		file, err := os.Open(segmentPath(dir, start))
		if err != nil {
			return page{}, err
		}
		n, err := file.ReadAt(buffer, from-start)
		if errors.Is(err, io.EOF) {
			err = nil
		}
		if err = errors.Join(err, file.Close()); err != nil {
			return page{}, err
		}
		if n = bytes.LastIndexByte(buffer[:n], '\n') + 1; n > 0 {
			return page{Text: buffer[:n], Next: from + int64(n)}, nil
		}
	}
	return page{Next: from}, nil
}

func segmentPath(dir string, start int64) string {
	return filepath.Join(dir, fmt.Sprintf("%016d.log", start))
}

// segments returns the offsets of a log's segments, in order.
func segments(dir string) (starts []int64, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		name, isLog := strings.CutSuffix(e.Name(), ".log")
		if start, err := strconv.ParseInt(name, 10, 64); isLog && err == nil {
			starts = append(starts, start)
		}
	}
	return starts, err
}
