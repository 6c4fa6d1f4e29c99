//go:build linux || darwin || freebsd

package system

import "golang.org/x/sys/unix"

func (machine) Space(dir string) Space {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil {
		return Space{}
	}
	block := uint64(fs.Bsize)
	s := Space{Total: fs.Blocks * block}
	if fs.Bavail > 0 && (fs.Files == 0 || fs.Ffree > 0) {
		s.Free = uint64(fs.Bavail) * block //nolint:unconvert // It is signed on FreeBSD.
	}
	return s
}
