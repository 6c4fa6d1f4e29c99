package filespout

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/spout/filespout/textfile"
)

// expire gives up the texts that have been missing for long enough, and that no file may be growing into.
func (c *catalog) expire(l *listing, loose []*file) {
	patience := linger
	if !c.follow {
		patience = poll
	}
	c.texts = slices.DeleteFunc(c.texts, func(t *text) bool {
		awaited := func(f *file) bool { return c.awaits(t, f) }
		if t.file != nil || time.Since(t.lost) < patience || l.hides(t.path) || slices.ContainsFunc(loose, awaited) {
			return false
		}
		if t.mine {
			c.mourn(t)
		}
		c.byKey[t.key] = slices.DeleteFunc(c.byKey[t.key], func(other *text) bool { return other == t })
		if len(c.byKey[t.key]) == 0 {
			delete(c.byKey, t.key)
		}
		c.places.Delete(t.partition)
		c.gone = append(c.gone, t.partition)
		return true
	})
}

// awaits reports whether a loose file may yet turn out to hold a missing text.
func (c *catalog) awaits(t *text, f *file) bool {
	unseen := f.unseen() || c.follow && isTransient(f.sample.fault) && f.id.inode == t.note.inode
	return f.text == nil && (f.original == t || unseen && c.mayHold(f, t))
}

// mourn reports what is known to have gone with a text.
func (c *catalog) mourn(t *text) {
	if t.note.unread != 0 {
		c.losses = append(c.losses, loss{t.note.unread, fmt.Errorf("%s was deleted or overwritten before it was read from line %d on", t.path, max(t.next, 1))})
	}
	for _, f := range c.files {
		switch {
		case f.path != t.path || f.role != named:
		case t.note.mark.Open() && c.outgrows(f, t):
			c.losses = append(c.losses, loss{1, fmt.Errorf("%s:%d: %w", f.path, t.next-1, textfile.ErrTorn)})
		default:
			c.log().Warn("a file was truncated or replaced, and no copy of it is found; what it holds now is read from its start", "file", t.path)
		}
	}
}

// outgrows reports whether a file has the rest of a text's only record. It has another key then, and is a new text.
func (c *catalog) outgrows(f *file, t *text) bool {
	cur, err := c.handles.get(f.entry)
	if err != nil {
		return false
	}
	defer c.handles.put(cur)
	_, err = cur.first()
	return err == nil && cur.Outgrown(t.note.mark) && cur.Resume(t.note.mark) == nil
}
