package main

import (
	"time"

	"golang.org/x/sys/windows"
)

// processorTime returns what the process has used so far.
func processorTime() (used time.Duration) {
	var created, exited, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user) // which a process may always ask of itself
	for _, t := range []windows.Filetime{kernel, user} {
		used += time.Duration(int64(t.HighDateTime)<<32|int64(t.LowDateTime)) * 100
	}
	return used
}
