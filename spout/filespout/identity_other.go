//go:build !unix

package filespout

import (
	"io/fs"

	"github.com/cespare/xxhash/v2"
)

// fileID stands for a file's path. A file that is renamed is then found again as a copy is, by its text.
type fileID struct{ inode uint64 }

func identify(path string, _ fs.FileInfo) fileID { return fileID{inode: xxhash.Sum64String(path)} }
