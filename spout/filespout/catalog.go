package filespout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/filespout/textfile"
)

const (
	// poll is the least time between two listings.
	poll = 100 * time.Millisecond
	// linger is how long a followed file that was rotated away must be quiet before its writer is taken to have
	// done with it, and how long a missing text is looked for.
	linger = 5 * time.Second
	// maxOpen is how many files a task keeps open, unless more have been deleted under it.
	maxOpen = 128
)

// catalog knows the files that some paths name, and which text each holds. It emits nothing.
type catalog struct {
	paths   []string
	follow  bool
	task    spout.Task
	handles *handles

	files map[fileID]*file
	// texts are in the order in which they are read.
	texts []*text
	byKey map[key][]*text
	// since is the time of the newest rotated file at the very first start. Those up to then are history, and not
	// read. It is negative until it is known.
	since    int64
	numbered int
	faults   map[string]error
	// nextScan is when another listing is worth its cost.
	nextScan time.Time
	// losses and gone are for the spout to report.
	losses []loss
	gone   []string
	// places holds each partition's path, for any goroutine.
	places sync.Map
}

// loss is some records that cannot be read any more.
type loss struct {
	records int64
	cause   error
}

func newCatalog(t spout.Task, paths []string, follow bool, l layout) *catalog {
	return &catalog{
		paths: paths, follow: follow, task: t, handles: newHandles(l),
		files: map[fileID]*file{}, byKey: map[key][]*text{}, since: -1,
	}
}

func (c *catalog) log() *slog.Logger { return c.task.Log }

func (c *catalog) owns(k key) bool { return int(uint64(k)%uint64(c.task.Count)) == c.task.Index }

// check refuses paths that cannot be meant.
func (c *catalog) check() error {
	l, err := list(c.paths, false)
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(l.faults)) {
		if !c.follow || errors.Is(l.faults[path], errNotRegular) {
			return l.faults[path]
		}
	}
	if c.follow {
		return nil
	}
	return l.unmatched
}

// restore takes the texts of a checkpoint. They are missing until a scan finds them.
func (c *catalog) restore(from spout.Positions, notes map[string]string) error {
	newest := map[string]int{}
	for partition := range from {
		n, _ := parseName(partition)
		newest[n.stem] = max(newest[n.stem], n.generation)
	}
	for _, partition := range slices.Sorted(maps.Keys(from)) {
		n, ok := parseName(partition)
		if !ok {
			return fmt.Errorf("the checkpoint's partition %.200q is not a file's; to start over, use --drop-state", partition)
		}
		t := &text{partition: partition, key: n.key, mine: c.owns(n.key), next: from[partition], lost: time.Now()}
		switch stored, noted := notes[partition]; {
		case noted:
			var err error
			if t.note, err = parseNote(stored); err != nil {
				return err
			}
			c.since = max(c.since, t.note.since)
		case n.generation < newest[n.stem]:
			t.unmarked = true // Its file is gone, but an archive may hold its text.
		default:
			t.note, t.unmarked = n.formerNote(), true
		}
		t.path = t.note.origin
		c.add(t)
	}
	return nil
}

func (c *catalog) add(t *text) {
	c.texts, c.byKey[t.key] = append(c.texts, t), append(c.byKey[t.key], t)
}

// scan lists the files, and brings the texts up to date with them.
func (c *catalog) scan(ctx context.Context) error {
	began := time.Now()
	l, err := c.list()
	if err != nil {
		return err
	}
	c.update(l)
	var loose []*file
	for _, f := range c.files {
		if f.text == nil && c.wants(f) {
			loose = append(loose, f)
		}
	}
	slices.SortFunc(loose, func(a, b *file) int { return cmp.Compare(a.order, b.order) })
	for _, f := range loose {
		if err := c.look(ctx, f); err != nil {
			return err
		}
	}
	c.match(loose)
	c.expire(l, loose)
	for _, t := range c.texts {
		t.final = t.reads() && t.turn == caughtUp && t.retired() && time.Since(t.file.changed) >= linger
		if t.reads() && (t.turn == stalled || t.retired() && (t.adrift() || t.note.unread > 0)) {
			t.turn = due
		}
	}
	slices.SortStableFunc(c.texts, func(a, b *text) int { return cmp.Compare(a.order, b.order) })
	c.nextScan = time.Now().Add(min(max(poll, 5*time.Since(began)), linger/5))
	return nil
}

// list looks at the paths, and wherever else a text may be.
func (c *catalog) list() (*listing, error) {
	strayed := func(t *text) bool { return t.file == nil || t.file.unlisted || t.file.role >= former }
	l, err := list(c.paths, slices.ContainsFunc(c.texts, strayed))
	if err != nil {
		return nil, err
	}
	for _, t := range c.texts {
		if strayed(t) && t.note.origin != "" {
			l.add(t.note.origin, former)
		}
	}
	for path, err := range l.faults {
		if !c.follow {
			return nil, err
		} else if c.faults[path] == nil {
			c.log().Warn("a path cannot be read, and is retried until it can be", "error", err)
		}
	}
	c.faults = l.faults
	if c.since < 0 {
		c.since = 0
		for _, e := range l.entries {
			if e.role == rotated {
				c.since = max(c.since, e.modified)
			}
		}
	}
	return l, nil
}

// update takes a listing's news of the files.
func (c *catalog) update(l *listing) {
	if c.follow {
		slices.SortStableFunc(l.entries, func(a, b entry) int { return cmp.Compare(a.modified, b.modified) })
	}
	best := map[fileID]entry{}
	for _, e := range l.entries {
		if other, linked := best[e.id]; !linked || e.role < other.role {
			best[e.id] = e
		}
	}
	for _, e := range l.entries {
		if e != best[e.id] {
			continue
		}
		f := c.files[e.id]
		if f == nil {
			c.numbered++
			f = &file{order: c.numbered}
			c.files[e.id] = f
		}
		if f.entry != e || f.unlisted {
			f.entry, f.unlisted, f.sample, f.original = e, false, nil, nil
			c.stir(f)
		}
	}
	for id, f := range c.files {
		if _, listed := best[id]; listed || l.hides(f.path) {
			continue
		}
		if !f.unlisted {
			f.unlisted = true
			c.stir(f)
		}
		if f.text == nil {
			c.remove(f)
		}
	}
}

// stir notes that a file has changed. If it is open its text is read on, which shows whether that is still there.
// If not, its inode may be another file's by now, so the text is looked for anew.
func (c *catalog) stir(f *file) {
	f.changed = time.Now()
	switch t := f.text; {
	case t == nil:
	case t.reads() && t.cursor != nil:
		t.turn = due
		c.locate(t)
	default:
		c.release(t)
	}
}

func (c *catalog) remove(f *file) {
	delete(c.files, f.id)
	if !f.unseen() && f.sample.fault != nil && f.role == named && f.size > 0 && c.task.Index == 0 {
		c.losses = append(c.losses, loss{spout.Unknown, fmt.Errorf("%s is gone, and could never be read: %w", f.path, f.sample.fault)})
	}
}

// wants reports whether a file that holds no text is worth looking into.
func (c *catalog) wants(f *file) bool {
	return c.mayBegin(f) || slices.ContainsFunc(c.texts, func(t *text) bool { return c.mayHold(f, t) })
}

// look takes a file's sample, unless it has one. A file that cannot be read is an error, but for one that is followed.
func (c *catalog) look(ctx context.Context, f *file) error {
	if f.unseen() || isTransient(f.sample.fault) {
		f.sample = c.sample(ctx, f)
	}
	switch fault := f.sample.fault; {
	case ctx.Err() != nil:
		return ctx.Err()
	case fault == nil || f.unseen() || !c.mayBegin(f):
	case !c.follow:
		return fmt.Errorf("%s: %w", f.path, fault)
	case c.task.Index > 0 && !isTransient(fault): // every task sees what is wrong with its text, and one says so
	case !errors.Is(fault, textfile.ErrCutOff) || time.Since(f.changed) >= linger:
		c.warn(f, fault)
	}
	return nil
}

func (c *catalog) warn(f *file, fault error) {
	if f.warned != fault.Error() {
		f.warned = fault.Error()
		c.log().Warn("a file cannot be read, and is skipped until it can be", "file", f.path, "error", fault)
	}
}

func (c *catalog) sample(ctx context.Context, f *file) *sample {
	cur, err := c.handles.get(f.entry)
	if err != nil {
		return &sample{fault: err}
	}
	defer c.handles.put(cur)
	var first record
	if c.follow {
		first, err = cur.first()
	} else {
		first, err = cur.firstSettled(ctx)
	}
	switch {
	case errors.Is(err, io.EOF):
		return &sample{empty: true, fault: cur.syntax.headless()}
	case err != nil:
		return &sample{fault: err}
	}
	return &sample{open: first.open, compressed: cur.Compressed(), key: keyOf(first), head: cur.Head()}
}

// isTransient reports whether an error is the system's, and may pass while the file stays as it is.
func isTransient(err error) bool {
	_, is := errors.AsType[*fs.PathError](err)
	return is
}

// attach makes f the file of a text.
func (c *catalog) attach(t *text, f *file) {
	if t.file != nil {
		c.release(t)
	}
	t.file, f.text, f.original, t.head = f, t, nil, f.sample.head
	t.order = cmp.Or(t.order, f.order)
	t.note.origin, t.note.since = cmp.Or(t.note.origin, f.path), c.since
	c.locate(t)
	if t.reads() {
		t.turn = due
	}
}

func (c *catalog) locate(t *text) {
	t.path, t.note.inode = t.file.path, t.file.id.inode
	c.places.Store(t.partition, t.path)
}

// release parts a text from its file.
func (c *catalog) release(t *text) {
	c.shut(t)
	t.file.text, t.file.sample, t.file.suspicion = nil, nil, suspicion{}
	t.file, t.lost, t.turn = nil, time.Now(), caughtUp
}

// unsettled reports whether another scan may find more to read, although nothing changes.
func (c *catalog) unsettled() bool {
	for _, f := range c.files {
		if f.text == nil && c.mayBegin(f) && (f.unseen() || f.original != nil && f.original.file == nil) {
			return true
		}
	}
	return slices.ContainsFunc(c.texts, func(t *text) bool { return t.file == nil || t.turn == stalled })
}
