package connectors

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/localrun"
)

// Proxy stands in front of a server. It keeps its address while that restarts, and can fail.
type Proxy struct {
	Address string

	network network
	mu      sync.Mutex
	server  string
	conns   []net.Conn
	refused int
	trigger []byte
	// react is called with the client whose request holds the trigger, before that is passed on.
	react func(client net.Conn)
	deaf  atomic.Bool
}

// network is loopback, or a stand-in for it in memory.
type network struct {
	listen func(network, address string) (net.Listener, error)
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

var loopback = network{net.Listen, new(net.Dialer).DialContext}

// NewProxy returns a proxy with no server yet.
func NewProxy(t *testing.T) *Proxy { return newProxy(t, loopback) }

func newProxy(t *testing.T, n network) *Proxy {
	listener, err := n.listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &Proxy{Address: listener.Addr().String(), network: n}
	t.Cleanup(func() {
		_ = listener.Close()
		p.Route("")
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

// Route breaks all connections, and sends new ones to a server. With none, it turns them away.
func (p *Proxy) Route(server string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.server, p.conns, p.refused = server, nil, 0
	p.deaf.Store(false)
}

// Deafen drops all replies, until Route.
func (p *Proxy) Deafen() { p.deaf.Store(true) }

// AwaitRetries waits until several connections have been turned away.
func (p *Proxy) AwaitRetries(t *testing.T) {
	t.Helper()
	localrun.Eventually(t, "the client tried again", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.refused >= 3
	})
}

// LoseReplyTo passes on the next request that holds the text, but breaks its connection before any
// reply. The returned function says whether that has happened.
func (p *Proxy) LoseReplyTo(text string) (happened func() bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trigger, p.react = []byte(text), func(client net.Conn) { _ = client.Close() }
	return func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.trigger == nil
	}
}

// HoldRequest keeps back the next request that holds the text, until release is called.
func (p *Proxy) HoldRequest(text string) (held <-chan struct{}, release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	reached, released := make(chan struct{}), make(chan struct{})
	p.trigger, p.react = []byte(text), func(net.Conn) {
		close(reached)
		<-released
	}
	return reached, func() { close(released) }
}

// reaction returns what is to be done about the latest bytes of a client, or nil. before are those just ahead of them.
func (p *Proxy) reaction(before, latest []byte) func(net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.trigger == nil || !bytes.Contains(slices.Concat(before[max(0, len(before)-len(p.trigger)+1):], latest), p.trigger) {
		return nil
	}
	p.trigger = nil
	return p.react
}

// ear passes replies on to a client, unless the proxy is deaf.
type ear struct {
	proxy  *Proxy
	client net.Conn
}

func (e ear) Write(reply []byte) (int, error) {
	if e.proxy.deaf.Load() {
		return len(reply), nil
	}
	return e.client.Write(reply)
}

func (p *Proxy) dial(client net.Conn) net.Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.server != "" {
		if server, err := p.network.dial(context.Background(), "tcp", p.server); err == nil {
			p.conns = append(p.conns, client, server)
			return server
		}
	}
	p.refused++
	return nil
}

func (p *Proxy) serve(client net.Conn) {
	server := p.dial(client)
	if server == nil {
		_ = client.Close()
		return
	}
	go func() {
		_, _ = io.Copy(ear{p, client}, server)
		_, _ = client.Close(), server.Close()
	}()
	var before []byte
	for buffer := make([]byte, 64<<10); ; {
		n, err := client.Read(buffer)
		if react := p.reaction(before, buffer[:n]); react != nil {
			react(client)
		}
		before = append(before[:0], buffer[max(0, n-64):n]...)
		if _, _ = server.Write(buffer[:n]); err != nil {
			if tcp, ok := server.(*net.TCPConn); ok { // A pipe stays open until the next reply, or Route.
				_ = tcp.CloseWrite()
			}
			return
		}
	}
}

// TLS returns the configurations of a server on 127.0.0.1 and of a client that trusts it.
func TLS() (server, client *tls.Config) {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	return &tls.Config{Certificates: donor.TLS.Certificates}, &tls.Config{RootCAs: roots}
}
