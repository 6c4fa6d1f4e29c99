package connectortest

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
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
}

// AwaitRetries waits until several connections have been turned away.
func (p *Proxy) AwaitRetries(t *testing.T) {
	t.Helper()
	Eventually(t, "the client tried again", func() bool {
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
	p.trigger = []byte(text)
	return func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.trigger == nil
	}
}

func (p *Proxy) triggers(request []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	hit := p.trigger != nil && bytes.Contains(request, p.trigger)
	if hit {
		p.trigger = nil
	}
	return hit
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
		_, _ = io.Copy(client, server)
		_, _ = client.Close(), server.Close()
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := client.Read(buffer)
		if p.triggers(buffer[:n]) {
			_ = client.Close()
		}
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
