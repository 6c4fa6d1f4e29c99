//go:build unix

package system

import (
	"os"
	"syscall"
)

// ownGroup gives a worker a process group, which its children join and a terminal's signals miss.
func ownGroup() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setpgid: true}
	tieToParent(attr)
	return attr
}

// killGroup kills a worker and its children. That fails only if none is left.
func killGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }
