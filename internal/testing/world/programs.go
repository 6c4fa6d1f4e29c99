package world

import (
	"context"
	"fmt"
	"io"

	"github.com/gale-stream/gale/internal/cli"
	"github.com/gale-stream/gale/internal/control/launch"
)

// Gale is the gale command.
func Gale(p *Process) int {
	ctx, cancel := p.untilSignal()
	defer cancel()
	return cli.Run(ctx, p.Args[1:], p.Stdout, p.Stderr)
}

// Work is [launch.RunIfWorker] for a simulated process, and returns the exit status.
func (p *Process) Work(work func(context.Context, launch.Ticket) int) int {
	ticket, err := launch.Read(p.Stdin)
	if err != nil {
		fmt.Fprintln(p.Stderr, err)
		return 1
	}
	ctx, cancel := p.untilSignal()
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, p.Stdin) // until the lifeline is cut
		_ = p.Proceed()                     // it ends either way, but not while it is frozen
		cancel()
	}()
	return work(ctx, ticket)
}

func (p *Process) untilSignal() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(p.ctx)
	go func() {
		select {
		case <-p.signals:
			_ = p.Proceed() // as above
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
