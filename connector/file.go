package connector

import (
	"os"

	"github.com/gale-stream/gale/internal/base/atomicfile"
)

// ReplaceFile writes data to path so that a reader, or a crash, sees either the old content or all of
// the new. It writes path+".new", renames that and flushes both steps to the disk, so a path must have one
// writer at a time.
func ReplaceFile(path string, data []byte) error {
	temp, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	return atomicfile.Save(temp, path, data)
}
