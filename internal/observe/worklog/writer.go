package worklog

import (
	"bytes"
	"cmp"
	"strings"
	"sync"
	"time"

	"github.com/gale-stream/gale/internal/control"
)

const (
	// maxLine is the most bytes that are kept of a line. More are held until the line is redacted,
	// so that the cut does not leave the start of a secret.
	maxLine  = 16 << 10
	heldLine = maxLine + MaxSecret

	tailLines = 24
	tailWidth = 300
)

// Writer takes the output of one worker. Note and Tail may be called beside Write.
type Writer struct {
	store  *Store
	worker control.WorkerID
	redact func(string) string

	partial []byte

	mu      sync.Mutex
	err     error
	tail    []string
	crashed bool
}

// Writer returns a writer that passes each line through redact before it is kept anywhere.
func (s *Store) Writer(worker control.WorkerID, redact func(string) string) *Writer {
	return &Writer{store: s, worker: worker, redact: redact}
}

// Write never fails, since a full disk is no reason to stop a worker. See [Writer.Flush].
func (w *Writer) Write(p []byte) (int, error) {
	var texts []string
	for piece := range bytes.Lines(p) {
		piece, whole := bytes.CutSuffix(piece, []byte("\n"))
		w.partial = append(w.partial, piece[:min(len(piece), heldLine-len(w.partial))]...)
		if whole {
			texts = append(texts, w.endLine())
		}
	}
	w.keep(texts...)
	return len(p), nil
}

func (w *Writer) endLine() string {
	text := control.Clip(w.redact(string(w.partial)), maxLine)
	w.partial = w.partial[:0]
	w.mu.Lock()
	defer w.mu.Unlock()
	// A crash is explained at the start of its stack trace, which may run to thousands of lines.
	if strings.HasPrefix(text, "panic: ") || strings.HasPrefix(text, "fatal error: ") {
		w.tail, w.crashed = w.tail[max(0, len(w.tail)-tailLines/4):], true
	}
	if !w.crashed || len(w.tail) < tailLines {
		w.tail = append(w.tail[max(0, len(w.tail)+1-tailLines):], control.Clip(text, tailWidth))
	}
	return text
}

func (w *Writer) keep(texts ...string) {
	if len(texts) == 0 {
		return
	}
	now := time.Now()
	lines := make([]Line, len(texts))
	for i, text := range texts {
		lines[i] = Line{Time: now, Worker: w.worker.Index, Text: text}
	}
	err := w.store.append(w.worker.Submission, lines)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.err = cmp.Or(w.err, err)
}

// Note adds the supervisor's own words to the log.
func (w *Writer) Note(text string) {
	w.keep(notePrefix + strings.ReplaceAll(control.Clip(w.redact(text), maxLine), "\n", "; "))
}

// Flush ends an unfinished line. It returns the first error that has cost the log a line.
func (w *Writer) Flush() error {
	if len(w.partial) > 0 {
		w.keep(w.endLine())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// Tail returns the last lines, or the first ones of a crash, in at most [control.MaxOutput] bytes.
func (w *Writer) Tail() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	for lines := w.tail; ; lines = lines[1:] {
		if text := strings.ToValidUTF8(strings.Join(lines, "\n"), "?"); len(text) <= control.MaxOutput {
			return text
		}
	}
}
