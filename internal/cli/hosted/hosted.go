// Package hosted lets a simulation run a program that would call gale.Main, without that being part of
// the public API.
package hosted

import (
	"context"
	"io"
	"os"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/control/launch"
)

// Process stands in for the operating system's process.
type Process interface {
	system.System
	// Context ends when the process is dead.
	Context() context.Context
	Signals() <-chan os.Signal
	Exit(status int)
	// Work is [launch.Work], but returns the exit status.
	Work(work func(context.Context, launch.Ticket) int) int
}

// Main runs a gale.App as gale.Main does, and returns the exit status. The arguments follow the
// program's name. Package gale sets it.
var Main func(app any, on Process, args []string, stdout, stderr io.Writer) int
