//go:build unix

package filespout

import (
	"fmt"
	"io/fs"
	"syscall"
)

// identity returns what a file keeps when it is renamed. Its device is left out, since that may have
// another number after a reboot, and on another host.
func identity(_ string, info fs.FileInfo) string {
	return fmt.Sprintf("inode-%d", info.Sys().(*syscall.Stat_t).Ino)
}
