// Package atomicfile replaces a file in one step, by renaming a temporary file in the same folder.
// The caller creates that file, and so chooses its mode and the name under which a crash leaves it.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// Save writes data to temp and calls [Finish]. It flushes both the data and the new name to the disk.
func Save(temp *os.File, path string, data []byte) error {
	_, err := temp.Write(data)
	if err := Finish(temp, path, errors.Join(err, temp.Sync())); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close() // not every system can sync a folder
	}
	return nil
}

// Finish closes temp and renames it to path. If that fails, or writeErr says that filling temp has
// failed, it removes temp and leaves path as it was.
func Finish(temp *os.File, path string, writeErr error) error {
	err := errors.Join(writeErr, temp.Close())
	if err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return nil
}

// IsFull reports whether a write has failed for lack of room, on the disk or in a quota.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }
