package node

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control/access"
)

const (
	// helloTimeout bounds the exchange of a hello for a greeting.
	helloTimeout = 5 * time.Second
	// maxHellos is how many connections may be in their first exchange at once. More wait.
	maxHellos = 256
	// idleLife is how long a connection serves for hellos. With a TLS handshake for each, nodes that
	// wait for a leader would take the processor from the election. With no new handshake at all, they would not
	// notice that a certificate has expired, or that a name leads elsewhere.
	idleLife = time.Minute
)

// peering dials and accepts the connections between nodes. It is also raft's stream layer.
type peering struct {
	system system.System
	self   member
	token  access.Secret
	tls    *tls.Config // or nil
	// greet answers a hello that has the token.
	greet func(hello) greeting

	listener net.Listener
	forRaft  chan net.Conn
	ctx      context.Context
	stop     context.CancelFunc
	serving  sync.WaitGroup

	mu   sync.Mutex
	idle map[address]net.Conn // which may have been closed since, at either end
}

func (p *peering) listen(at address) (err error) {
	if p.listener, err = p.system.Listen(at.at(peerPort)); err != nil {
		return err
	}
	if p.tls != nil {
		p.listener = tls.NewListener(p.listener, p.tls)
	}
	p.forRaft, p.idle = make(chan net.Conn), map[address]net.Conn{}
	p.ctx, p.stop = context.WithCancel(context.Background())
	p.serving.Go(func() {
		for turns := make(chan struct{}, maxHellos); p.ctx.Err() == nil; {
			conn, err := p.listener.Accept()
			if err != nil { // for example, there are no file descriptors left
				wait.For(p.ctx, fastPeriod)
				continue
			}
			turns <- struct{}{}
			p.serving.Go(func() {
				more := p.answer(conn, helloTimeout)
				<-turns
				for more {
					more = p.answer(conn, idleLife)
				}
			})
		}
	})
	return nil
}

// answer answers a hello, and reports whether more may follow. If not, it closes the connection or
// hands it to raft.
func (p *peering) answer(conn net.Conn, within time.Duration) (more bool) {
	ctx, cancel := context.WithTimeout(p.ctx, within)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	h, err := receive[hello](conn)
	if err != nil {
		return false
	}
	var g greeting
	switch {
	case subtle.ConstantTimeCompare([]byte(h.Token), []byte(p.token)) != 1:
		g.Refusal = "the credential is not its cluster's"
	case h.Protocol != peerProtocol:
		g.Refusal = fmt.Sprintf("it speaks version %d to other nodes, not %d; run the same Gale on all", peerProtocol, h.Protocol)
	case h.Vigil:
	case h.Raft == "":
		g = p.greet(h)
	case h.Raft != p.self.ID:
		g.Refusal = "another node has taken the place of " + string(h.Raft)
	}
	if send(conn, g) != nil || g.Refusal != "" || !keep() {
		return false
	}
	if h.Raft == "" {
		return true
	}
	select {
	case p.forRaft <- conn:
	case <-ctx.Done():
		_ = conn.Close()
	}
	return false
}

// call exchanges a hello for a greeting, on the connection of an earlier call if that still works.
// So a peer may get a hello twice.
func (p *peering) call(ctx context.Context, to address, h hello) (greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	if conn := p.swapIdle(to, nil); conn != nil {
		g, err := p.exchange(ctx, conn, to, h)
		if err == nil {
			p.putIdle(to, conn)
		}
		if _, refused := errors.AsType[refusal](err); err == nil || refused || ctx.Err() != nil {
			return g, err
		}
	}
	conn, g, err := p.dial(ctx, to, h)
	if err == nil {
		p.closeLater(conn)
		p.putIdle(to, conn)
	}
	return g, err
}

// closeLater closes a connection after idleLife, or with the peering.
func (p *peering) closeLater(conn net.Conn) {
	life, end := context.WithTimeout(p.ctx, idleLife)
	context.AfterFunc(life, func() {
		end()
		_ = conn.Close()
	})
}

// putIdle leaves a connection, or nil, for the next call.
func (p *peering) putIdle(to address, conn net.Conn) {
	if other := p.swapIdle(to, conn); other != nil {
		_ = other.Close()
	}
}

func (p *peering) swapIdle(to address, conn net.Conn) (old net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old, p.idle[to] = p.idle[to], conn
	return old
}

// dial makes a connection, and opens it with a hello.
func (p *peering) dial(ctx context.Context, to address, h hello) (net.Conn, greeting, error) {
	conn, err := p.system.Dial(ctx, to.String())
	if err != nil {
		return nil, greeting{}, err
	}
	if p.tls != nil {
		config := p.tls.Clone()
		config.ServerName = to.Host
		conn = tls.Client(conn, config)
	}
	g, err := p.exchange(ctx, conn, to, h)
	if err != nil {
		return nil, g, err
	}
	return conn, g, nil
}

// exchange sends a hello and reads the greeting. If it fails, it closes the connection.
func (p *peering) exchange(ctx context.Context, conn net.Conn, to address, h hello) (g greeting, err error) {
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	h.Protocol, h.Token = peerProtocol, p.token
	if err = send(conn, h); err == nil {
		g, err = receive[greeting](conn)
	}
	switch {
	case !keep():
		err = ctx.Err()
	case errors.Is(err, io.EOF):
		err = errors.New("it hung up; check that either both nodes have --tls, or neither")
	case g.Refusal != "":
		err = refusal{fmt.Errorf("the node at %s refuses this one: %s", to, g.Refusal)}
	}
	if err != nil {
		_ = conn.Close()
	}
	return g, err
}

// Dial implements [raft.StreamLayer], as do Accept, Addr and Close.
func (p *peering) Dial(to raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	m, err := parseMember(to)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(p.ctx, helloTimeout)
	defer cancel()
	conn, _, err := p.dial(ctx, m.Address, hello{Raft: m.ID})
	return conn, err
}

func (p *peering) Accept() (net.Conn, error) {
	select {
	case conn := <-p.forRaft:
		return conn, nil
	case <-p.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (p *peering) Addr() net.Addr { return p.self }

func (p *peering) Close() error {
	p.stop()
	_ = p.listener.Close() // which fails only the second time
	return nil
}
