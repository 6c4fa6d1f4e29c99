package world

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"syscall"
	"testing/synctest"
	"time"
)

// Link is the state of the way from one machine to another.
type Link uint8

// The states of a link.
const (
	Whole Link = iota
	// Lossy loses packets. As TCP shows that, writes arrive late, and now and then a connection breaks.
	Lossy
	// Cut carries nothing. What was written arrives once it is mended, if the connection has lasted.
	Cut
)

type route struct{ from, to string }

// SetLink sets the state of one direction between two machines.
func (w *World) SetLink(from, to string, state Link) {
	w.change(func() { w.links[route{from, to}] = state })
}

// SetLatency sets how long bytes take between any two machines.
func (w *World) SetLatency(d time.Duration) { w.change(func() { w.latency = d }) }

// SetDelay sets how much longer bytes take to and from one machine.
func (w *World) SetDelay(machine string, d time.Duration) { w.change(func() { w.delays[machine] = d }) }

// change changes the network at a moment when no handshake is under way.
func (w *World) change(f func()) {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
	for p := range w.pipes {
		p.wake()
	}
}

// passes reports whether bytes get from one process to another now.
func (w *World) passes(from, to *Process) bool {
	return from.thawed == nil && to.thawed == nil && w.links[route{from.Machine, to.Machine}] != Cut
}

type endpoint struct {
	machine string
	port    int
}

func split(address string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err == nil {
		port, err = strconv.Atoi(digits)
	}
	return host, port, err
}

// Listen takes a port of the process's machine, whichever of its addresses is named.
func (p *Process) Listen(address string) (net.Listener, error) {
	host, port, err := split(address)
	if err != nil {
		return nil, err
	}
	w := p.w
	w.mu.Lock()
	defer w.mu.Unlock()
	at := endpoint{p.Machine, cmp.Or(port, p.ephemeralPort())}
	l := &listener{owner: p, at: at, addr: &net.TCPAddr{IP: net.ParseIP(host), Port: at.port}, backlog: make(chan *conn, 128), closed: make(chan struct{})}
	switch {
	case p.dead():
		return nil, ErrDead
	case w.listeners[at] != nil:
		return nil, &net.OpError{Op: "listen", Net: "tcp", Addr: l.addr, Err: syscall.EADDRINUSE}
	}
	w.listeners[at] = l
	return l, nil
}

func (p *Process) ephemeralPort() int {
	port := 1 << 15
	for p.w.listeners[endpoint{p.Machine, port}] != nil {
		port++
	}
	return port
}

// Dial connects or fails at once. The host 127.0.0.1, or localhost, is the process's own machine.
func (p *Process) Dial(_ context.Context, address string) (net.Conn, error) {
	host, port, err := split(address)
	if err != nil {
		return nil, err
	}
	if host == "127.0.0.1" || host == "localhost" {
		host = p.Machine
	}
	w := p.w
	w.mu.Lock()
	defer w.mu.Unlock()
	l := w.listeners[endpoint{host, port}]
	failure := &net.OpError{Op: "dial", Net: "tcp", Addr: &net.TCPAddr{IP: net.ParseIP(host), Port: port}, Err: syscall.EHOSTUNREACH}
	switch {
	case p.dead() || p.thawed != nil || w.links[route{p.Machine, host}] == Cut || w.links[route{host, p.Machine}] == Cut:
		return nil, failure
	case l == nil:
		failure.Err = syscall.ECONNREFUSED
		return nil, failure
	case l.owner.thawed != nil || len(l.backlog) == cap(l.backlog):
		return nil, failure
	}
	near, far := w.connect(p, l.owner, l.addr)
	l.backlog <- far
	return near, nil
}

type listener struct {
	owner   *Process
	at      endpoint
	addr    *net.TCPAddr
	backlog chan *conn
	closed  chan struct{}
}

func (l *listener) Addr() net.Addr { return l.addr }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.backlog:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.owner.w.mu.Lock()
	defer l.owner.w.mu.Unlock()
	select {
	case <-l.closed:
		return net.ErrClosed
	default:
		l.unbind()
		close(l.closed)
		return nil
	}
}

// unbind frees the port. Accept goes on waiting, so that a dead process sees no error to spin on.
func (l *listener) unbind() {
	if all := l.owner.w.listeners; all[l.at] == l {
		delete(all, l.at)
	}
	for {
		select {
		case c := <-l.backlog:
			c.hangUp()
		default:
			return
		}
	}
}
