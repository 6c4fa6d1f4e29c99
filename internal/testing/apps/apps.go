// Package apps holds the programs that tests submit to a cluster. Each function returns the app of one process.
package apps

import "context"

// Process is the process, real or simulated, that an app runs in.
type Process interface {
	PID() int
	// Context ends when the process is dead.
	Context() context.Context
	// Proceed waits while the process is frozen, and fails if it is dead. An app calls it before it
	// writes a file.
	Proceed() error
	// Exit ends the process. In a simulated one it returns.
	Exit(status int)
}
