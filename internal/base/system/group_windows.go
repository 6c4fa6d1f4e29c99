package system

import (
	"os"
	"syscall"
)

// ownGroup keeps a console's interrupts from a worker.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// killGroup kills a worker, if it is still there, but not its children.
func killGroup(p *os.Process) { _ = p.Kill() }
