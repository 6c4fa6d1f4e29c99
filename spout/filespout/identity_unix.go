//go:build unix

package filespout

import (
	"io/fs"
	"syscall"
)

// fileID is what a file keeps when it is renamed. Another file may get it once that one is deleted.
type fileID struct{ device, inode uint64 }

func identify(_ string, info fs.FileInfo) fileID {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{device: uint64(stat.Dev), inode: stat.Ino} //nolint:unconvert // Dev's type depends on the system.
}
