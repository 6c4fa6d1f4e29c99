package spout

import "context"

// Listener is a spout to which traffic is pushed: it subscribes, joins a group or binds a port. A new version of a
// topology is opened while the old one still runs, and may never start. So such a spout takes its traffic in Listen,
// not in Open.
type Listener interface {
	// Listen makes the spout take traffic, and returns once it does. It is called after Open, when every task of the
	// worker is open and the version is about to start. What arrives must wait for Next, which is first called once
	// Listen has succeeded. ctx ends when the worker stops.
	//
	// stop makes the spout take no more, and returns once all that it has taken waits for Next. When the topology drains,
	// Gale calls stop, and waits up to five seconds for it. Only then does the context of Next end, and Next is called
	// until it emits nothing more. A worker that is cut off from its cluster calls stop too, and Listen again if it
	// comes back. Listen and stop overlap Next, but not each other.
	//
	// If the error wraps [syscall.EADDRINUSE] or bolt.ErrUnavailable, Listen is tried until it works, because the
	// version before may still hold the port. Any other error stops the topology, unless Listen has worked before.
	Listen(ctx context.Context) (stop func(), err error)
}
