// Package broker runs an embedded NATS server, and makes connections with settings fit for Gale.
package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// MaxPayload is the most bytes in one NATS message.
const MaxPayload = 8 << 20

// Options configures a server. With the zero value it has no listener and is silent.
type Options struct {
	// Listen is a loopback address and a port, such as "127.0.0.1:0", where 0 picks a free port.
	// If it is empty, only Connect reaches the server.
	Listen string
	// Token is the credential that clients must present. Listen needs one.
	Token string
	// Log receives the server's warnings and errors, and its notices at the debug level.
	Log *slog.Logger
}

// Server is a running NATS server. It handles no signals and writes no files.
type Server struct {
	nats  *server.Server
	url   string
	token string
	log   *slog.Logger

	mu     sync.Mutex
	conns  []*nats.Conn
	closed bool
}

// Start returns a server that is ready for connections.
func Start(o Options) (*Server, error) {
	settings, err := o.settings()
	if err != nil {
		return nil, err
	}
	ns, err := server.NewServer(settings)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	s := &Server{nats: ns, token: o.Token, log: o.Log}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	log := &serverLog{log: s.log}
	ns.SetLogger(log, false, false)
	ns.Start() // returns once it listens, or has logged why it cannot
	if cause := log.fatal.Load(); cause != nil {
		s.Close()
		return nil, fmt.Errorf("start NATS: %s", *cause)
	}
	if o.Listen != "" {
		s.url = "nats://" + ns.Addr().String()
	}
	return s, nil
}

func (o Options) settings() (*server.Options, error) {
	settings := &server.Options{
		Host:            "127.0.0.1",
		DontListen:      o.Listen == "",
		Authorization:   o.Token,
		MaxPayload:      MaxPayload,
		WriteDeadline:   writeTimeout,
		AuthTimeout:     connectTimeout.Seconds(),
		NoSigs:          true,
		NoSystemAccount: true,
	}
	if o.Listen == "" {
		return settings, nil
	}
	listen := o.Listen
	if port, ok := strings.CutPrefix(listen, "localhost:"); ok {
		listen = "127.0.0.1:" + port
	}
	addr, err := netip.ParseAddrPort(listen)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot listen on %q: give an IP address and a port, such as 127.0.0.1:4222", o.Listen)
	case !addr.Addr().IsLoopback():
		return nil, fmt.Errorf("cannot listen on %q without TLS: use a loopback address, such as 127.0.0.1", o.Listen)
	case o.Token == "":
		return nil, fmt.Errorf("cannot listen on %q without a credential: set a token", o.Listen)
	}
	settings.Host, settings.Port = addr.Addr().String(), int(addr.Port())
	if settings.Port == 0 { // which to NATS means 4222
		settings.Port = server.RANDOM_PORT
	}
	return settings, nil
}

// URL returns the address for Dial, or "" if the server has no listener. It holds no credential.
func (s *Server) URL() string { return s.url }

// Connect returns an in-process connection, which behaves as those of Dial do. It is closed with
// the server, if not before.
func (s *Server) Connect(name string) (*nats.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("connect to NATS: the server is closed")
	}
	conn, err := connect("", s.token, name, s.log, nats.InProcessServer(s.nats))
	if err != nil {
		return nil, err
	}
	s.conns = append(slices.DeleteFunc(s.conns, (*nats.Conn).IsClosed), conn)
	return conn, nil
}

// Close stops the server and frees its port. It may be called more than once.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.conns {
		conn.Close()
	}
	s.conns, s.closed = nil, true
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}
