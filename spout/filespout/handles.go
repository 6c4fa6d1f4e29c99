package filespout

import (
	"errors"
	"io/fs"
	"sync"

	"github.com/gale-stream/gale/spout/filespout/textfile"
)

// errMoved says that a path no longer leads to the file that was listed. The next listing will tell more.
var errMoved = errors.New("the file has moved")

// handles holds a task's open files. It has a lock because Close may overlap a Next that was left behind.
type handles struct {
	layout layout

	mu   sync.Mutex
	open map[*cursor]bool // nil once all are closed
}

func newHandles(l layout) *handles { return &handles{layout: l, open: map[*cursor]bool{}} }

// get opens a file at its start.
func (h *handles) get(e entry) (*cursor, error) {
	r, err := textfile.Open(e.path)
	if isAbsent(err) {
		return nil, errMoved
	} else if err != nil {
		return nil, err
	}
	info, err := r.Stat()
	if err == nil && identify(e.path, info) != e.id {
		err = errMoved
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil && h.open == nil {
		err = fs.ErrClosed
	}
	if err != nil {
		_ = r.Close() // It was only opened.
		return nil, err
	}
	c := h.layout.cursor(r)
	h.open[c] = true
	return c, nil
}

// put closes a file, unless c is nil.
func (h *handles) put(c *cursor) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.open[c] {
		delete(h.open, c)
		_ = c.Close() // It was only read.
	}
}

func (h *handles) len() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.open)
}

func (h *handles) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := range h.open {
		_ = c.Close() // It was only read.
	}
	h.open = nil
}
