// Package system is what Gale's processes ask of the operating system, files apart: sockets, child
// processes and free space. A simulation puts its own in place of the real ones.
package system

import (
	"context"
	"net"
)

// System is the operating system as one process sees it.
type System interface {
	// Listen and Dial take a TCP address, as HOST:PORT.
	Listen(address string) (net.Listener, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
	// Run runs a child process, and says how it ended once its descendants are gone and its output is
	// written. When ctx ends, its standard input is closed.
	Run(ctx context.Context, c *Child) (ending string, err error)
	// Space measures the disk that holds a folder.
	Space(dir string) Space
}

// Space is the size of a disk, and how much of it can still be written, in bytes. It is zero if that is not known.
type Space struct{ Total, Free uint64 }

// Real is the machine's own system.
var Real System = machine{}

type machine struct{}

func (machine) Listen(address string) (net.Listener, error) { return net.Listen("tcp", address) }

func (machine) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

type key struct{}

// With returns a context for a process that runs on s.
func With(ctx context.Context, s System) context.Context { return context.WithValue(ctx, key{}, s) }

// From returns the system of the process that ctx belongs to. That is [Real], except after [With].
func From(ctx context.Context) System {
	if s, ok := ctx.Value(key{}).(System); ok {
		return s
	}
	return Real
}
