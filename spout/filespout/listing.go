package filespout

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// role says why a file is looked at. The lesser is the better reason.
type role int

const (
	// named is a file that a path or pattern names.
	named role = iota
	// rotated is named so but for a suffix of logrotate's.
	rotated
	// former is where a text lay when the paths were others. It is not read, but keeps that text's position alive.
	former
	// nearby is any other file in a folder of the paths. A text may have been renamed to it.
	nearby
)

var errNotRegular = errors.New("not a regular file")

var rotationSuffix = regexp.MustCompile(`(\.\d+|[-.]\d{4}-?\d\d-?\d\d[-_T\d]*)(\.gz)?$`)

// series returns the path that a file had before it was rotated.
func series(path string) string { return rotationSuffix.ReplaceAllLiteralString(path, "") }

// entry is a regular file, as a listing has found it.
type entry struct {
	path string
	role role
	id   fileID
	size int64
	// modified is in Unix nanoseconds.
	modified int64
}

// listing is one look at the files.
type listing struct {
	entries []entry
	// faults holds the paths that could not be looked at, and unmatched the first pattern that names no file.
	faults    map[string]error
	unmatched error
	// withNearby is set if the files that are only nearby are listed too.
	withNearby bool
	folders    map[string]*folder
}

// folder holds the names in one, which is read once however many paths lie in it.
type folder struct {
	names []string
	// rotated holds the names that have a suffix of logrotate's, by what is left without it.
	rotated map[string][]string
	fault   error
}

// hides reports whether a file that is not listed may yet be there.
func (l *listing) hides(path string) bool {
	return l.faults[path] != nil || l.faults[filepath.Dir(path)] != nil
}

// list finds the files of some paths. It includes all that are nearby only if asked to.
func list(paths []string, withNearby bool) (*listing, error) {
	l := &listing{faults: map[string]error{}, withNearby: withNearby, folders: map[string]*folder{}}
	for _, pattern := range paths {
		before := len(l.entries)
		if err := l.addPattern(filepath.Clean(pattern)); err != nil {
			return nil, fmt.Errorf("%s: %w", pattern, err)
		}
		found := l.entries[before:]
		if l.unmatched == nil && !slices.ContainsFunc(found, func(e entry) bool { return e.role == named }) {
			l.unmatched = fmt.Errorf("no file matches %s", pattern)
		}
		// What was rotated away is older than what is named.
		slices.SortStableFunc(found, func(a, b entry) int {
			if a.role == named && b.role == named {
				return 0
			}
			return cmp.Or(cmp.Compare(b.role, a.role), cmp.Compare(a.modified, b.modified))
		})
	}
	return l, nil
}

// addPattern lists a path or pattern. A file of that very name is not taken for a pattern.
func (l *listing) addPattern(pattern string) error {
	dir, base := filepath.Dir(pattern), filepath.Base(pattern)
	switch info, err := os.Stat(pattern); {
	case err == nil && !info.Mode().IsRegular():
		l.faults[pattern] = fmt.Errorf("%s is %w; for the files of a folder, give a pattern such as %s", pattern, errNotRegular, filepath.Join(pattern, "*"))
		return nil
	case err == nil, errors.Is(err, fs.ErrPermission):
		l.add(pattern, named)
		l.addAll(dir, l.folder(dir).rotated[base], rotated)
		return nil
	}
	if _, err := filepath.Match(pattern, ""); err != nil {
		return err
	}
	dirs := []string{dir}
	if _, err := os.Stat(dir); err != nil {
		dirs, _ = filepath.Glob(dir) // Its syntax has been checked.
	}
	matches := func(name string) bool { ok, _ := filepath.Match(base, name); return ok }
	for _, dir := range dirs {
		f := l.folder(dir)
		if f.fault != nil {
			l.faults[dir] = f.fault
		}
		l.addAll(dir, slices.DeleteFunc(slices.Clone(f.names), func(name string) bool { return !matches(name) }), named)
		for _, name := range slices.Sorted(maps.Keys(f.rotated)) {
			if matches(name) {
				l.addAll(dir, f.rotated[name], rotated)
			}
		}
	}
	return nil
}

// folder reads a folder, unless it has been read.
func (l *listing) folder(dir string) *folder {
	if f := l.folders[dir]; f != nil {
		return f
	}
	f := &folder{rotated: map[string][]string{}}
	l.folders[dir] = f
	all, err := os.ReadDir(dir)
	if !isAbsent(err) {
		f.fault = err
	}
	for _, e := range all {
		name := e.Name()
		// An archive is not finished, and has not been given its original's time, until that is deleted.
		_, unfinished := slices.BinarySearch(f.names, strings.TrimSuffix(name, ".gz"))
		if former := series(name); former != name && !unfinished {
			f.rotated[former] = append(f.rotated[former], name)
		}
		f.names = append(f.names, name)
	}
	if l.withNearby {
		l.addAll(dir, f.names, nearby)
	}
	return f
}

func (l *listing) addAll(dir string, names []string, r role) {
	for _, name := range names {
		l.add(filepath.Join(dir, name), r)
	}
}

// add lists a path if it leads to a regular file.
func (l *listing) add(path string, r role) {
	info, err := os.Stat(path)
	if err != nil && !isAbsent(err) && r == named {
		l.faults[path] = err
	}
	if err == nil && info.Mode().IsRegular() {
		l.entries = append(l.entries, entry{path: path, role: r, id: identify(path, info), size: info.Size(), modified: info.ModTime().UnixNano()})
	}
}

// isAbsent reports whether an error says that a path leads to nothing.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}
