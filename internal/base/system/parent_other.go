//go:build unix && !linux

package system

import "syscall"

func tieToParent(*syscall.SysProcAttr) {}
