package filespout

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gale-stream/gale/spout"
)

// linger is how long a file that was rotated away must be quiet before it is closed. Its writer may
// not have reopened the path yet.
const linger = 5 * time.Second

// fileSet is a task's share of the files that some paths name.
type fileSet struct {
	paths  []string
	follow bool
	layout layout
	task   spout.Task

	files     []*file
	known     generations
	buffers   *buffers
	scanned   time.Time
	scanError error
	announced bool

	mu      sync.Mutex // Close may overlap a Next that was left behind
	handles map[*os.File]bool
}

func newFileSet(t spout.Task, paths []string, follow bool, l layout) *fileSet {
	return &fileSet{
		paths: paths, follow: follow, layout: l, task: t,
		known: generations{}, buffers: new(buffers), handles: map[*os.File]bool{},
	}
}

// scan adds the files that are new, and retires those that are no longer named.
func (s *fileSet) scan() error {
	s.scanned = time.Now()
	named := map[string]bool{}
	have := map[string]*file{}
	for _, f := range s.files {
		have[f.origin] = f
	}
	var fresh []*file
	for _, pattern := range s.paths {
		matches, err := s.expand(pattern)
		if err != nil {
			return err
		}
		for _, f := range matches {
			if old := have[f.origin]; old != nil {
				old.path, old.info, old.retired = f.path, f.info, false
			} else if !named[f.origin] && s.owns(f, len(named)) {
				fresh = append(fresh, f)
			}
			named[f.origin] = true
		}
	}
	for _, f := range s.files {
		if !named[f.origin] && !f.retired {
			f.retired, f.active = true, s.scanned
		}
		f.final = f.retired && s.scanned.Sub(f.active) >= linger
	}
	if s.follow {
		slices.SortStableFunc(fresh, func(a, b *file) int { return a.info.ModTime().Compare(b.info.ModTime()) })
	}
	s.files = append(s.files, fresh...)
	return nil
}

// rescan is scan, unless one was made just now.
func (s *fileSet) rescan() error {
	if time.Since(s.scanned) >= poll {
		s.scanError = s.scan()
	}
	return s.scanError
}

// owns reports whether a file, the nth to be named, is this task's.
func (s *fileSet) owns(f *file, n int) bool {
	if s.follow {
		n = int(xxhash.Sum64String(f.origin) % uint64(s.task.Count))
	}
	return n%s.task.Count == s.task.Index
}

// expand returns the files of a path or pattern. A file of that very name is not taken for a pattern.
func (s *fileSet) expand(pattern string) (files []*file, err error) {
	switch f, err := s.stat(pattern); {
	case err == nil && !f.info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file; for the files of a folder, give a pattern such as %s", pattern, filepath.Join(pattern, "*"))
	case err == nil:
		return []*file{f}, nil
	case errors.Is(err, fs.ErrPermission):
		return nil, err
	}
	paths, err := filepath.Glob(pattern)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	for _, path := range paths {
		if f, err := s.stat(path); err == nil && f.info.Mode().IsRegular() {
			files = append(files, f)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if len(files) == 0 && !s.follow {
		return nil, fmt.Errorf("no file matches %s", pattern)
	}
	return files, nil
}

func (s *fileSet) stat(path string) (*file, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	f := &file{layout: s.layout, path: path, info: info, origin: filepath.Clean(path), tail: newTail(s.layout.maxLine), final: !s.follow}
	if s.follow {
		f.origin = identity(f.origin, info)
	}
	return f, nil
}

// resume learns the positions. A file that was rotated away while nothing ran may hold unread lines,
// so it looks for such in the folders of the paths.
func (s *fileSet) resume(from spout.Positions) error {
	origins := map[string]bool{}
	for partition, offset := range from {
		s.known.learn(partition, offset)
		origins[partition[:max(0, strings.LastIndexByte(partition, '#'))]] = true
	}
	if !s.follow || len(from) == 0 {
		return nil
	}
	for _, f := range s.files {
		delete(origins, f.origin)
	}
	for _, pattern := range s.paths {
		neighbours, _ := filepath.Glob(filepath.Join(filepath.Dir(pattern), "*"))
		for _, path := range neighbours {
			f, err := s.stat(path)
			if err != nil || !origins[f.origin] || !f.info.Mode().IsRegular() || !s.owns(f, 0) {
				continue
			}
			// Another file may have been given its inode, but will not have its first line.
			if s.peek(f) == nil && f.from > 0 {
				f.retired, f.active = true, time.Now()
				s.files = append(s.files, f)
				delete(origins, f.origin)
			}
		}
	}
	return nil
}

// peek names a file's partition, and leaves the file unread.
func (s *fileSet) peek(f *file) error {
	probe := *f
	probe.tail = newTail(f.maxLine)
	defer s.release(&probe)
	for more := true; more && probe.partition == ""; {
		var err error
		if more, err = s.read(&probe, func([]byte, bool) {}); err != nil {
			return err
		}
	}
	f.partition, f.from = probe.partition, probe.from
	return nil
}

// announce reports, once, the files that await their turn, so that they hold the watermark back.
func (s *fileSet) announce(lag func(partition string, unread int64)) error {
	if s.announced {
		return nil
	}
	s.announced = true
	for _, f := range s.files {
		if err := s.peek(f); err != nil {
			return err
		}
		if f.partition != "" {
			lag(f.partition, 1)
		}
	}
	return nil
}

func (s *fileSet) first() *file {
	if len(s.files) == 0 {
		return nil
	}
	return s.files[0]
}

func (s *fileSet) retiredFirst() []*file {
	rank := func(f *file) int {
		if f.retired {
			return 0
		}
		return 1
	}
	return slices.SortedStableFunc(slices.Values(s.files), func(a, b *file) int { return cmp.Compare(rank(a), rank(b)) })
}

// read passes on the lines of a file's next block. One that was truncated is begun again.
func (s *fileSet) read(f *file, each eachLine) (more bool, err error) {
	if f.handle == nil {
		if err := s.open(f); errors.Is(err, fs.ErrNotExist) && s.follow {
			return false, nil // it has moved since the scan, and the next will say where
		} else if err != nil {
			return false, err
		}
	}
	more, err = f.read(s.buffers, s.known, each)
	if errors.Is(err, errRewritten) {
		s.task.Log.Warn("a file was truncated or rewritten, and is read from its start", "file", f.path)
		f.restart(s.known)
		return true, nil
	} else if err != nil {
		return false, fmt.Errorf("%s: %w", f.path, err)
	}
	return more, nil
}

func (s *fileSet) open(f *file) error {
	handle, err := os.Open(f.path)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handles == nil {
		return errors.Join(fs.ErrClosed, handle.Close())
	}
	if info, err := handle.Stat(); s.follow && (err != nil || identity(filepath.Clean(f.path), info) != f.origin) {
		return errors.Join(cmp.Or(err, fs.ErrNotExist), handle.Close())
	}
	f.handle, s.handles[handle] = handle, true
	return nil
}

func (s *fileSet) release(f *file) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handles[f.handle] {
		delete(s.handles, f.handle)
		_ = f.handle.Close() // It was only read.
	}
}

// drop forgets a file that is finished. Another may be given its inode, and is then read whole.
func (s *fileSet) drop(f *file) {
	s.release(f)
	f.restart(s.known)
	i := slices.Index(s.files, f)
	s.files = slices.Delete(s.files, i, i+1)
}

func (s *fileSet) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for handle := range s.handles {
		_ = handle.Close() // It was only read.
	}
	s.handles = nil
}
