package main

import (
	"syscall"
	"time"
)

// nap sleeps for about d, or less. On Linux the runtime's own timers take a millisecond at least.
func nap(d time.Duration) {
	_ = syscall.Nanosleep(new(syscall.NsecToTimespec(int64(d))), nil) // a signal may cut it short
}
