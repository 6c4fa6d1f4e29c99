package node

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
)

// exits tells the peers whose process has ended from those that are merely out of reach. A peer has exited if it
// has closed an idle connection, and its machine has refused every connection since. A refusal alone would not do,
// since a firewall may send it. One goroutine uses it.
type exits struct {
	peering  *peering
	vigils   map[member]*vigil
	watching sync.WaitGroup
}

// vigil watches one peer.
type vigil struct {
	stop context.CancelFunc
	// refused is when the latest connection that was refused was tried, or nil unless the peer has exited.
	refused atomic.Pointer[time.Time]
}

// follow watches the other members, and no other node.
func (e *exits) follow(members []member) {
	for m, v := range e.vigils {
		if !slices.Contains(members, m) {
			v.stop()
			delete(e.vigils, m)
		}
	}
	for _, m := range members {
		if e.vigils[m] != nil || m.ID == e.peering.self.ID {
			continue
		}
		if e.vigils == nil {
			e.vigils = map[member]*vigil{}
		}
		ctx, stop := context.WithCancel(e.peering.ctx)
		v := &vigil{stop: stop}
		e.vigils[m] = v
		e.watching.Go(func() { v.run(ctx, e.peering, m.Address) })
	}
}

func (e *exits) close() {
	e.follow(nil)
	e.watching.Wait()
}

// has reports whether a node had exited a moment ago.
func (e *exits) has(id string) bool {
	for m, v := range e.vigils {
		if at := v.refused.Load(); string(m.ID) == id && at != nil {
			return time.Since(*at) < 2*control.Period
		}
	}
	return false
}

func (v *vigil) run(ctx context.Context, p *peering, at address) {
	for hungUp := false; ; {
		began := time.Now()
		err := awaitHangUp(ctx, p, at)
		var refused *time.Time
		pause := period
		switch {
		case hungUp && errors.Is(err, syscall.ECONNREFUSED):
			refused, pause = &began, control.Period/2
		case err == nil: // a process that is exiting soon closes its listener too
			hungUp, pause = true, fastPeriod/2
		case errors.Is(err, net.ErrClosed):
			hungUp, pause = false, time.Millisecond
		default:
			hungUp = false
		}
		v.refused.Store(refused)
		if !wait.For(ctx, pause) {
			return
		}
	}
}

// awaitHangUp connects to a peer, and returns nil once that has closed the connection. It closes the connection itself
// before the peer would for its age, and then returns [net.ErrClosed].
func awaitHangUp(ctx context.Context, p *peering, at address) error {
	dialing, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	conn, _, err := p.dial(dialing, at, hello{Vigil: true})
	if err != nil {
		return err
	}
	life, end := context.WithTimeout(ctx, idleLife-helloTimeout)
	defer end()
	context.AfterFunc(life, func() { _ = conn.Close() })
	if _, err = io.Copy(io.Discard, conn); errors.Is(err, io.ErrUnexpectedEOF) { // which is how TLS sees a process end
		return nil
	}
	return err
}
