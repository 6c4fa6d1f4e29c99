package world

import (
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"time"
)

// On a lossy link, one write in lossOdds waits for a resend, and one in breakOdds breaks its connection.
const (
	lossOdds, breakOdds = 8, 100
	resendTime          = 200 * time.Millisecond
)

// pipe is one direction of a connection.
type pipe struct {
	from, to *Process
	opened   time.Time
	segments []segment
	// ended is set once the writer has closed its end. failure, if set, is all that the reader gets.
	ended   bool
	failure error

	deadline time.Time // of reads
	changed  chan struct{}
}

// segment is bytes on their way. One with none is the end of the stream.
type segment struct {
	data []byte
	due  time.Time
}

func (p *pipe) wake() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// push sends bytes, and keeps them behind all earlier ones.
func (p *pipe) push(data []byte, delay time.Duration) {
	due := time.Now()
	if p.from.Machine != p.to.Machine && due.After(p.opened) {
		w := p.from.w
		due = due.Add(w.latency + w.delays[p.from.Machine] + w.delays[p.to.Machine] + delay)
	}
	if p.failure == nil {
		p.segments = append(p.segments, segment{data, due})
	}
	if len(p.segments) == 1 {
		p.wake()
	}
}

// fail loses what is on its way.
func (p *pipe) fail(err error) {
	p.failure, p.segments = err, nil
	delete(p.from.w.pipes, p)
	p.wake()
}

// read returns what has arrived, or else when to look again, which is zero for never.
func (p *pipe) read(into []byte) (n int, again time.Time, err error) {
	now := time.Now()
	switch {
	case p.failure != nil:
		return 0, again, p.failure
	case !p.deadline.IsZero() && !now.Before(p.deadline):
		return 0, again, os.ErrDeadlineExceeded
	}
	again = p.deadline
	for n < len(into) && len(p.segments) > 0 && p.from.w.passes(p.from, p.to) {
		s := &p.segments[0]
		if s.due.After(now) {
			if again.IsZero() || s.due.Before(again) {
				again = s.due
			}
			break
		}
		if s.data == nil {
			if n == 0 {
				err = io.EOF
			}
			break
		}
		copied := copy(into[n:], s.data)
		if n, s.data = n+copied, s.data[copied:]; len(s.data) == 0 {
			p.segments = p.segments[1:]
		}
	}
	return n, again, err
}

// conn is one end of a connection. One goroutine may read at a time.
type conn struct {
	w             *World
	in, out       *pipe
	local, remote *net.TCPAddr
	timer         *time.Timer
}

func (w *World) connect(client, server *Process, at *net.TCPAddr) (near, far *conn) {
	newPipe := func(from, to *Process) *pipe {
		p := &pipe{from: from, to: to, opened: time.Now(), changed: make(chan struct{}, 1)}
		w.pipes[p] = struct{}{}
		return p
	}
	up, down, source := newPipe(client, server), newPipe(server, client), &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: client.pid}
	near, far = &conn{w: w, in: down, out: up, local: source, remote: at}, &conn{w: w, in: up, out: down, local: at, remote: source}
	client.conns[near], server.conns[far] = struct{}{}, struct{}{}
	return near, far
}

func (c *conn) Read(into []byte) (int, error) {
	for {
		c.w.mu.Lock()
		n, again, err := c.in.read(into)
		c.w.mu.Unlock()
		if n > 0 || err != nil || len(into) == 0 {
			return n, err
		}
		if again.IsZero() {
			<-c.in.changed
			continue
		}
		if c.timer == nil {
			c.timer = time.NewTimer(time.Until(again))
		} else {
			c.timer.Reset(time.Until(again))
		}
		select {
		case <-c.in.changed:
		case <-c.timer.C:
		}
	}
}

func (c *conn) Write(data []byte) (int, error) {
	w, out := c.w, c.out
	w.mu.Lock()
	defer w.mu.Unlock()
	var delay time.Duration
	if w.links[route{out.from.Machine, out.to.Machine}] == Lossy && time.Now().After(out.opened) {
		if w.random.IntN(lossOdds) == 0 {
			delay = resendTime << w.random.IntN(3)
		}
		if w.random.IntN(breakOdds) == 0 {
			c.in.fail(syscall.ECONNRESET)
			out.fail(syscall.ECONNRESET)
		}
	}
	switch {
	case c.in.failure != nil:
		return 0, c.in.failure
	case len(data) > 0:
		out.push(slices.Clone(data), delay)
	}
	return len(data), nil
}

func (c *conn) Close() error {
	c.w.mu.Lock()
	defer c.w.mu.Unlock()
	c.hangUp()
	return nil
}

func (c *conn) hangUp() {
	if !c.out.ended {
		c.out.ended = true
		c.out.push(nil, 0)
		c.in.fail(net.ErrClosed)
		delete(c.out.from.conns, c)
	}
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.w.mu.Lock()
	defer c.w.mu.Unlock()
	c.in.deadline = t
	c.in.wake()
	return nil
}

func (c *conn) SetDeadline(t time.Time) error  { return c.SetReadDeadline(t) }
func (*conn) SetWriteDeadline(time.Time) error { return nil }
func (c *conn) LocalAddr() net.Addr            { return c.local }
func (c *conn) RemoteAddr() net.Addr           { return c.remote }
