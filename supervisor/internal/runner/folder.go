package runner

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/gale-stream/gale/internal/base/atomicfile"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
)

// A supervisor's folder holds:
//
//	supervisor.json           the format
//	supervisor.lock           locked while a supervisor uses the folder
//	blobs/SHA256              binaries and files
//	logs/ID/OFFSET.log        a submission's log
//	work/WORKER/              a worker's own folder, while it runs
const (
	format = 1

	formatFile = "supervisor.json"
	lockFile   = "supervisor.lock"
	blobsDir   = "blobs"
	logsDir    = "logs"
	workDir    = "work"
)

// Folder is a supervisor's folder, which nobody else can open until it is closed.
type Folder struct {
	path string
	lock *flock.Flock
}

// OpenFolder opens a folder, which it makes if there is none.
func OpenFolder(path string) (*Folder, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("the supervisor's folder: %w", err)
	}
	f := &Folder{path: path, lock: flock.New(filepath.Join(path, lockFile))}
	switch locked, err := f.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("locking %s: %w", path, err)
	case !locked:
		return nil, fmt.Errorf("another supervisor is using %s; stop it, or give this one its own --dir", path)
	}
	if err := f.checkFormat(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *Folder) checkFormat() error {
	var stored struct {
		Format int `json:"format"`
	}
	path := filepath.Join(f.path, formatFile)
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f.adopt(path)
	case err != nil:
		return err
	case json.Unmarshal(data, &stored) != nil || stored.Format < 1:
		return fmt.Errorf("%s is damaged; delete the folder, which holds only logs and copies", path)
	case stored.Format > format:
		return fmt.Errorf("%s has format %d, and this gale knows only up to %d; run a newer gale, or use another --dir",
			f.path, stored.Format, format)
	}
	return nil
}

// adopt makes the folder a supervisor's, unless cleaning up in it would delete what is not Gale's.
func (f *Folder) adopt(formatPath string) error {
	for _, name := range []string{blobsDir, logsDir, workDir} {
		if _, err := os.Lstat(filepath.Join(f.path, name)); err == nil {
			return fmt.Errorf("%s holds %q, and is not a supervisor's folder; use another --dir", f.path, name)
		}
	}
	return access.WritePrivate(formatPath, fmt.Appendf(nil, "{\"format\": %d}\n", format))
}

// Close lets go of the folder.
func (f *Folder) Close() error { return f.lock.Unlock() }

func (f *Folder) logs(id control.ID) string { return filepath.Join(f.path, logsDir, string(id)) }

func (f *Folder) work(w control.WorkerID) string { return filepath.Join(f.path, workDir, w.String()) }

// fetcher writes the blob that has a digest, as [store.Store.Get] does.
type fetcher func(ctx context.Context, digest string, w io.Writer) error

// blob returns the path of a blob that it has just checked, and fetches it if that fails.
func (f *Folder) blob(ctx context.Context, digest string, fetch fetcher) (string, error) {
	path := filepath.Join(f.path, blobsDir, digest+programSuffix)
	if hasDigest(path, digest) {
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	part, err := os.CreateTemp(filepath.Dir(path), digest+".part")
	if err != nil {
		return "", err
	}
	if err := atomicfile.Finish(part, path, errors.Join(fetch(ctx, digest, part), part.Chmod(0o700))); err != nil {
		return "", err
	}
	return path, nil
}

func hasDigest(path, digest string) bool {
	sum := sha256.New()
	return copyFrom(path, sum) == nil && hex.EncodeToString(sum.Sum(nil)) == digest
}

func copyFrom(path string, to io.Writer) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, file)
	return errors.Join(err, file.Close())
}

// sweep deletes the entries of a subfolder that are not to be kept. An entry goes by its name up to
// the first dot.
func (f *Folder) sweep(dir string, keep func(name string) bool) error {
	entries, err := os.ReadDir(filepath.Join(f.path, dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		if name, _, _ := strings.Cut(e.Name(), "."); !keep(name) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(f.path, dir, e.Name())))
		}
	}
	return err
}
