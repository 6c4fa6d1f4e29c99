//go:build unix

package launch

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// stopSignals stop a worker as the end of its lifeline does. A process that was frozen when its
// supervisor died gets SIGHUP.
var stopSignals = []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}

// killOwnGroup kills this process with its children, if it leads their group.
func killOwnGroup() {
	if group, err := unix.Getpgid(0); err == nil && group == os.Getpid() {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
}
