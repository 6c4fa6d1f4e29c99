package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/gale-stream/gale/internal/base/atomicfile"
	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// folder keeps each chunk in a file of the chunk's name, up to a limit. It is safe for concurrent use.
type folder struct {
	dir   string
	limit int64

	mu    sync.Mutex
	sizes map[checkpoint.Ref]int64 // of the chunks that are on disk
	bytes int64
}

// openFolder makes the folder if need be, and deletes the files that a crash has left unfinished.
func openFolder(dir string, limit int64) (*folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	f := &folder{dir: dir, limit: limit, sizes: map[checkpoint.Ref]int64{}}
	for _, entry := range entries {
		info, err := entry.Info()
		if ref := checkpoint.Ref(entry.Name()); err == nil && ref.Validate() == nil {
			f.note(ref, info.Size())
		} else if err == nil {
			err = os.RemoveAll(f.path(ref))
		}
		if err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *folder) path(ref checkpoint.Ref) string { return filepath.Join(f.dir, string(ref)) }

func (f *folder) note(ref checkpoint.Ref, size int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.bytes += size - f.sizes[ref]
	f.sizes[ref] = size
}

// look reports whether the folder has a chunk, and how many more bytes it takes.
func (f *folder) look(ref checkpoint.Ref) (has bool, room int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, has = f.sizes[ref]
	return has, f.limit - f.bytes
}

// put returns once the chunk is on disk. Calls that overlap may each take the last of the room.
func (f *folder) put(ref checkpoint.Ref, chunk []byte) error {
	if err := ref.Validate(); err != nil {
		return err
	}
	if has, room := f.look(ref); has {
		return nil
	} else if int64(len(chunk)) > room {
		return fmt.Errorf("the spool is at its limit of %d MiB", f.limit>>20)
	}
	temp, err := os.CreateTemp(f.dir, ".")
	if err == nil {
		err = atomicfile.Save(temp, f.path(ref), chunk)
	}
	if err == nil {
		f.note(ref, int64(len(chunk)))
	}
	return err
}

// get returns a chunk, or [ErrNotFound]. A file that does not match its name counts as absent.
func (f *folder) get(ref checkpoint.Ref) ([]byte, error) {
	if has, _ := f.look(ref); !has {
		return nil, ErrNotFound
	}
	chunk, err := os.ReadFile(f.path(ref))
	writer, epoch := ref.Origin()
	if errors.Is(err, fs.ErrNotExist) || err == nil && checkpoint.NewRef(writer, epoch, chunk) != ref {
		return nil, errors.Join(ErrNotFound, f.remove(ref))
	}
	return chunk, err
}

func (f *folder) remove(ref checkpoint.Ref) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := os.Remove(f.path(ref)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f.bytes -= f.sizes[ref]
	delete(f.sizes, ref)
	return nil
}

// list returns the names of all chunks, by their writer.
func (f *folder) list() map[string][]checkpoint.Ref {
	f.mu.Lock()
	defer f.mu.Unlock()
	refs := map[string][]checkpoint.Ref{}
	for ref := range f.sizes {
		writer, _ := ref.Origin()
		refs[writer] = append(refs[writer], ref)
	}
	return refs
}
