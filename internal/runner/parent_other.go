//go:build unix && !linux

package runner

import "syscall"

func tieToParent(*syscall.SysProcAttr) {}
