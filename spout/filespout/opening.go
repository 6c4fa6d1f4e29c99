package filespout

import (
	"errors"
	"io"
	"time"

	"github.com/gale-stream/gale/spout/filespout/textfile"
)

// open gives a text a cursor at its place, unless it has one.
func (c *catalog) open(t *text) (err error) {
	if t.used = time.Now(); t.cursor != nil {
		return nil
	}
	if c.handles.len() >= maxOpen {
		c.evict()
	}
	t.cursor, err = c.resume(t, t.file)
	return err
}

// evict closes the file that was read longest ago, of those that can be opened again.
func (c *catalog) evict() {
	var oldest *text
	for _, t := range c.texts {
		if t.cursor != nil && !t.adrift() && (oldest == nil || t.used.Before(oldest.used)) {
			oldest = t
		}
	}
	if oldest != nil {
		c.shut(oldest)
	}
}

func (c *catalog) shut(t *text) {
	c.handles.put(t.cursor)
	t.cursor = nil
}

// resume opens a file at a text's place. It fails as [textfile.Reader.Resume] does if the file does not hold the text.
func (c *catalog) resume(t *text, f *file) (*cursor, error) {
	cur, err := c.handles.get(f.entry)
	if err != nil {
		return nil, err
	}
	switch first, failure := cur.first(); {
	case errors.Is(failure, io.EOF):
		err = textfile.ErrShorter
	case failure != nil:
		err = failure
	case t.note.mark.End() == 0 && keyOf(first) != t.key:
		err = textfile.ErrChanged
	default:
		err = cur.resume(t.note.place, t.wasIn(f))
	}
	if err != nil {
		c.handles.put(cur)
		return nil, err
	}
	return cur, nil
}
