// Package atomicfile replaces a file in one step, by renaming a temporary file in the same folder.
// The caller creates that file, and so chooses its mode and the name under which a crash leaves it.
package atomicfile

import (
	"errors"
	"os"
)

// Save writes data to temp, flushes it to the disk, and calls [Finish].
func Save(temp *os.File, path string, data []byte) error {
	_, err := temp.Write(data)
	return Finish(temp, path, errors.Join(err, temp.Sync()))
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
