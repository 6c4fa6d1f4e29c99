// Gale runs the daemons of a cluster, and manages the topologies on it.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/gale-stream/gale/internal/cli"
)

func main() {
	// The first signal ends the command's context, and the second the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}
