package worklog

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
)

// lastPage is the offset that asks for the end of a log, and tailSize how much of it is read.
const (
	lastPage = -1
	tailSize = 64 << 10
)

// Tail returns at most the last n lines. It reads only the end of each supervisor's log.
func (r *Reader) Tail(ctx context.Context, n int, supervisors ...string) ([]Line, error) {
	r.next = map[string]int64{}
	for _, name := range supervisors {
		r.next[name] = lastPage
	}
	lines, err := r.Read(ctx, supervisors...)
	return lines[max(0, len(lines)-n):], err
}

// readLast returns the whole lines in the end of a log, which may span two segments.
func readLast(dir string, starts []int64) (p page, err error) {
	for _, start := range slices.Backward(starts) {
		text, size, err := readEnd(segmentPath(dir, start), int64(tailSize-len(p.Text)))
		if err != nil {
			return page{}, err
		}
		p.Next = max(p.Next, start+size)
		if p.Text = append(text, p.Text...); int64(len(text)) < size {
			_, p.Text, _ = bytes.Cut(p.Text, []byte("\n"))
			break
		}
	}
	return p, nil
}

// readEnd returns up to the last n bytes of a file, and its size.
func readEnd(path string, n int64) (text []byte, size int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	if size, err = file.Seek(0, io.SeekEnd); err == nil {
		text = make([]byte, min(n, size))
		_, err = file.ReadAt(text, size-int64(len(text)))
	}
	return text, size, errors.Join(err, file.Close())
}
