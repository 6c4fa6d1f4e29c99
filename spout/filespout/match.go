package filespout

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/filespout/textfile"
)

// match settles what the loose files hold. Each is the new home of a text, or may be a copy and waits, or
// begins a new text.
func (c *catalog) match(loose []*file) {
	byKey := map[key][]*file{}
	for _, f := range loose {
		if f.readable() {
			byKey[f.sample.key] = append(byKey[f.sample.key], f)
		}
	}
	// Of two texts that begin alike, the one that was read further fits fewer files, so it chooses first.
	homeless := slices.DeleteFunc(slices.Clone(c.texts), func(t *text) bool { return !t.homeless() })
	slices.SortStableFunc(homeless, func(a, b *text) int {
		return cmp.Or(cmp.Compare(b.note.mark.End(), a.note.mark.End()), cmp.Compare(b.next, a.next))
	})
	for _, rehome := range []func(*text, *file) bool{c.moveTo, c.retreatTo} {
		for _, t := range homeless {
			for _, f := range c.candidates(t, byKey[t.key]) {
				if rehome(t, f) {
					break
				}
			}
		}
	}
	for _, f := range loose {
		if f.text == nil && f.readable() && c.mayBegin(f) && c.owns(f.sample.key) && !c.waits(f) {
			c.begin(f)
		}
	}
}

// mayBegin reports whether a file is to be read, if it holds a text that is new.
func (c *catalog) mayBegin(f *file) bool {
	return f.role == named || f.role == rotated && f.modified > c.since
}

// mayHold reports whether a homeless text is looked for in a file.
func (c *catalog) mayHold(f *file, t *text) bool {
	switch {
	case !t.homeless():
		return false
	case t.unmarked && t.note.origin != "":
		return f.path == t.note.origin
	case f.role == former:
		return f.path == t.note.origin
	case f.id.inode == t.note.inode:
		return true
	case t.unmarked: // Format 1 took a copy for a new file, and never read an archive.
		return f.role <= rotated && strings.HasSuffix(f.path, ".gz")
	}
	return c.mayBegin(f) || f.modified >= t.note.modified && (f.role == rotated || strings.HasPrefix(f.path, t.path))
}

// candidates returns those of some files that may hold a text, the likeliest first.
func (c *catalog) candidates(t *text, files []*file) []*file {
	var sameInode, samePath, others []*file
	for _, f := range files {
		switch {
		case f.text != nil || !c.mayHold(f, t) || !t.resembles(f):
		case f.id.inode == t.note.inode:
			sameInode = append(sameInode, f)
		case f.path == t.path:
			samePath = append(samePath, f)
		default:
			others = append(others, f)
		}
	}
	all := slices.Concat(sameInode, samePath, others)
	if len(all) <= 1 {
		return all
	}
	// Last come the copies of texts that begin like this one, and have been read further.
	further := slices.DeleteFunc(slices.Clone(c.byKey[t.key]), func(other *text) bool { return other.note.mark.End() <= t.note.mark.End() })
	var free, claimed []*file
	for _, f := range all {
		if slices.ContainsFunc(further, func(other *text) bool { return other.resembles(f) && c.compare(other, f) == nil }) {
			claimed = append(claimed, f)
		} else {
			free = append(free, f)
		}
	}
	return append(free, claimed...)
}

// moveTo makes f the text's file if it holds all that was read of it, and reports whether it does.
func (c *catalog) moveTo(t *text, f *file) bool {
	switch {
	case t.adrift() && f.path != t.path:
		return false // its writer may still add to the original
	case t.unmarked:
		p, err := c.placeIn(f, t.next)
		if err != nil {
			return false
		}
		t.note.place, t.note.modified, t.unmarked = p, f.modified, false
	case f.sample.compressed && t.note.unread == 0 && t.note.inode == f.id.inode && t.note.modified == f.modified:
		c.attach(t, f)
		t.turn = caughtUp // with no need to unpack it again
		return true
	case c.compare(t, f) != nil:
		return false
	}
	if t.mine && f.path != t.path && !f.sample.compressed && f.size < t.size {
		c.loseTail(t, f)
	}
	t.size = 0
	c.attach(t, f)
	if t.reads() && f.modified != t.note.modified {
		t.note.unread = spout.Unknown
	}
	return true
}

// retreatTo makes f the file of a missing text if it is a copy that was made before the last lines came, as
// copytruncate leaves them. A new file with the same start would have been written after those lines.
func (c *catalog) retreatTo(t *text, f *file) bool {
	if t.file != nil || t.unmarked || f.path == t.path || f.modified > t.note.modified || !errors.Is(c.compare(t, f), textfile.ErrShorter) {
		return false
	}
	p, err := c.placeIn(f, math.MaxInt64)
	if !errors.Is(err, textfile.ErrShorter) {
		return false
	}
	if t.mine && t.note.unread != 0 {
		c.loseTail(t, f)
	}
	t.note.place, t.size = p, 0
	c.attach(t, f)
	return true
}

func (c *catalog) loseTail(t *text, f *file) {
	c.losses = append(c.losses, loss{spout.Unknown, fmt.Errorf("%s was truncated before its last lines were read, and its copy %s lacks them", t.path, f.path)})
}

// compare returns nil if a file holds all that was read of a text.
func (c *catalog) compare(t *text, f *file) error {
	cur, err := c.resume(t, f)
	c.handles.put(cur)
	if errors.Is(err, errMoved) || isTransient(err) {
		f.sample = &sample{fault: err} // so that it is not taken for a new text
	}
	return err
}

// placeIn reads a file up to a line, as [cursor.placeBefore] does.
func (c *catalog) placeIn(f *file, line int64) (place, error) {
	cur, err := c.handles.get(f.entry)
	if err != nil {
		f.sample = &sample{fault: err}
		return place{}, err
	}
	defer c.handles.put(cur)
	if _, err := cur.first(); err != nil {
		return place{}, err
	}
	return cur.placeBefore(line)
}

// waits reports whether it is too soon to take a file for a new text. It may be a copy that is about to replace
// its original, or one that is still being written.
func (c *catalog) waits(f *file) bool {
	if c.follow && f.sample.open && !f.sample.compressed && (f.role == named || time.Since(f.changed) < linger) {
		return true
	}
	if t := f.original; t == nil || !slices.Contains(c.byKey[t.key], t) || !t.resembles(f) {
		f.original = c.originalOf(f)
	}
	t := f.original
	if !f.readable() || t == nil {
		return !f.readable()
	}
	if f.suspicion.of != t {
		f.suspicion = suspicion{t, time.Now()}
	}
	const copyRate = 10 << 20 // bytes a second, on a slow disk
	patience := linger + time.Duration(t.note.mark.End()/copyRate)*time.Second
	switch {
	case t.file != nil && f.role == rotated && bytes.HasPrefix(t.head, f.sample.head):
		return true // a copy that nobody has named is never read for its own sake
	case t.file != nil && f.path == t.file.path+".gz":
		return true // however long it takes to compress
	case !c.follow:
		return false
	}
	// The task may have been held up, and not yet have seen that the original is gone.
	return t.adrift() || time.Since(f.suspicion.since) < patience || t.file != nil && c.compare(t, t.file) != nil
}

// originalOf returns a text that a file may be a copy of, or nil.
func (c *catalog) originalOf(f *file) *text {
	for _, t := range c.byKey[f.sample.key] {
		if t.unmarked || !t.resembles(f) {
			continue
		}
		if err := c.compare(t, f); !errors.Is(err, textfile.ErrChanged) {
			return t
		}
	}
	return nil
}

// begin makes a new text of a file. Its name is the same if it is begun again after a crash, unless the file was
// under a KiB and has grown.
func (c *catalog) begin(f *file) {
	t := &text{key: f.sample.key, mine: true, note: note{unread: spout.Unknown, modified: f.modified}}
	stem := fmt.Sprintf("%016x#%016x.", xxhash.Sum64String(series(f.path)+"\x00"+string(f.sample.head)), t.key)
	generation := 0
	for _, other := range c.byKey[t.key] {
		if strings.HasPrefix(other.partition, stem) {
			n, _ := parseName(other.partition)
			generation = max(generation, n.generation+1)
		}
	}
	t.partition = fmt.Sprint(stem, generation)
	c.add(t)
	c.attach(t, f)
}
