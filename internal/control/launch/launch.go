// Package launch is what passes between a supervisor and a worker's process.
//
// The supervisor runs the user's program with the argument [Role], and writes a [Ticket] to its
// standard input. That pipe is then the worker's lifeline: it closes when the supervisor wants the
// worker gone, and also when the supervisor dies, however it dies.
package launch

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
)

// Role is the first argument of a worker's process.
const Role = "--gale-worker"

// Grace is how long a worker has to exit. It is short, because its replacement waits for its slots.
const Grace = 400 * time.Millisecond

// Ticket is all that a worker is told.
type Ticket struct {
	Assignment control.Assignment `json:"assignment"`
	// Cluster reaches only the subjects of the worker's submission.
	Cluster access.File `json:"cluster"`
	// Responder reaches only the ports of the worker's topology. An older supervisor leaves it out.
	Responder *access.File `json:"responder,omitempty"`
}

// envelope keeps its form in every version of the protocol.
type envelope struct {
	Protocol int             `json:"protocol"`
	Ticket   json.RawMessage `json:"ticket"`
}

// Encode returns what the supervisor writes to the lifeline.
func (t *Ticket) Encode() ([]byte, error) {
	ticket, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Protocol: control.Protocol, Ticket: ticket})
}

// Read takes a ticket from the lifeline.
func Read(lifeline io.Reader) (t Ticket, err error) {
	var e envelope
	if err := json.NewDecoder(io.LimitReader(lifeline, control.MaxMessage)).Decode(&e); err != nil {
		return t, fmt.Errorf("%s is for supervisors, which give a worker its assignment: %w", Role, err)
	}
	if e.Protocol != control.Protocol {
		return t, fmt.Errorf("the binary speaks version %d of Gale's protocol, and its supervisor version %d; "+
			"build it with the version of Gale that the cluster runs", control.Protocol, e.Protocol)
	}
	if err = json.Unmarshal(e.Ticket, &t); err == nil && t.Assignment.Program == nil {
		err = fmt.Errorf("the assignment of %v has no program", t.Assignment.Worker)
	}
	return t, err
}

var checked atomic.Bool

// CanBeWorker reports whether this program has called [RunIfWorker]. If it has not, a worker that is started
// from its binary runs the whole of its main function instead.
func CanBeWorker() bool { return checked.Load() }

// RunIfWorker returns at once, unless a supervisor has started this process. Then it calls work, whose
// context ends with the lifeline or on a signal, and exits with the status that work returns. A worker
// that was stopped in one of these ways does not outlast [Grace], and takes its children with it.
func RunIfWorker(work func(context.Context, Ticket) (status int)) {
	checked.Store(true)
	if len(os.Args) < 2 || os.Args[1] != Role {
		return
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // to log with no supervisor must not be fatal
	ctx, cut := context.WithCancel(context.Background())
	ctx, _ = signal.NotifyContext(ctx, stopSignals...) // which are caught until the end
	exit := func(status int) {
		if ctx.Err() != nil {
			killOwnGroup()
		}
		os.Exit(status)
	}
	context.AfterFunc(ctx, func() { time.AfterFunc(Grace, func() { exit(1) }) })

	lifeline := os.Stdin
	ticket, err := Read(lifeline)
	if err == nil {
		os.Stdin, err = os.Open(os.DevNull)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		exit(1)
	}
	go func() {
		_, _ = io.Copy(io.Discard, lifeline)
		cut()
	}()
	exit(work(ctx, ticket))
}
