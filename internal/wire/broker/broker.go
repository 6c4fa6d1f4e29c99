// Package broker runs an embedded NATS server.
package broker

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/wire/broker/client"
)

// MaxPayload is the most bytes in one NATS message.
const MaxPayload = 8 << 20

// Server is a running NATS server. It handles no signals, and writes only in its StoreDir.
type Server struct {
	url   string
	token string
	// admin is the token of the system account. It never leaves the process.
	admin string
	log   *slog.Logger
	nats  atomic.Pointer[server.Server]

	mu     sync.Mutex
	conns  []*nats.Conn
	closed bool
}

// Start returns a server that is ready for connections.
func Start(o Options) (*Server, error) {
	s := &Server{token: o.Token, admin: rand.Text(), log: cmp.Or(o.Log, slog.New(slog.DiscardHandler))}
	if err := s.start(o); err != nil {
		return nil, err
	}
	if o.Listen != "" {
		s.url = "nats://" + s.nats.Load().Addr().String()
	}
	return s, nil
}

func (s *Server) start(o Options) error {
	settings, err := o.settings()
	if err != nil {
		return err
	}
	if o.Rights != nil {
		settings.CustomClientAuthentication = gate{s, o.Rights}
	}
	log := &serverLog{log: s.log}
	startNATS := startReal
	if on, ok := o.System.(Simulated); ok {
		startNATS = on.StartNATS
	}
	err = startNATS(settings, func(ns *server.Server) {
		s.nats.Store(ns)
		ns.SetLogger(log, false, false)
	})
	if err != nil {
		return fmt.Errorf("start NATS: %w", err)
	}
	for ready := o.Mesh == nil; !ready && log.fatal.Load() == nil; {
		ready = s.nats.Load().ReadyForConnections(100 * time.Millisecond)
	}
	if cause := log.fatal.Load(); cause != nil {
		s.stop()
		return fmt.Errorf("start NATS: %s", *cause)
	}
	return nil
}

// Simulated is a system that does not let a server listen and dial on the machine's own network.
type Simulated interface {
	// StartNATS makes a server, passes it to made, and starts it.
	StartNATS(settings *server.Options, made func(*server.Server)) error
}

func startReal(settings *server.Options, made func(*server.Server)) error {
	s, err := server.NewServer(settings)
	if err == nil {
		made(s)
		s.Start() // returns once it listens for clients, or has logged why it cannot
	}
	return err
}

func (s *Server) stop() {
	s.nats.Load().Shutdown()
	s.nats.Load().WaitForShutdown()
}

// Restart starts the server anew with other options, but the same address, token and log. Connections,
// those of Connect included, come back by themselves.
func (s *Server) Restart(o Options) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("restart NATS: the server is closed")
	}
	s.stop()
	return s.start(o)
}

// InProcessConn implements [nats.InProcessConnProvider].
func (s *Server) InProcessConn() (net.Conn, error) { return s.nats.Load().InProcessConn() }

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
	conn, err := client.Connect("", s.token, name, s.log, nats.InProcessServer(s))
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
	s.stop()
}
