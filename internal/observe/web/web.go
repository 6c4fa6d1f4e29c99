// Package web is the HTTP listener of a nimbus node, a supervisor or a local run: its health routes,
// and the guard in front of all others.
package web

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/control/access"
)

// Patience is the longest that a handler may take to answer.
const Patience = 3 * time.Minute

// Config describes a listener.
type Config struct {
	// Address is HOST:PORT. Off loopback it needs TLS.
	Address string
	TLS     *access.Identity
	// Name, if set, is a host under which the listener is reached, beside its own address, loopback,
	// and the names in its certificate.
	Name string
	// Credential is the cluster's credential. Reader, if set, is a credential with the monitor role.
	Credential, Reader access.Secret
	// Ready returns why the process cannot do its work, or nil. Anyone may read the reason.
	Ready func() error
	Log   *slog.Logger
}

// Server is a running listener.
type Server struct {
	url     string
	server  *http.Server
	stopped chan struct{}
}

// Start serves the health routes to anyone, and routes to those who pass the guard. A monitor may
// use GET and HEAD, except where a handler is [Restricted].
func Start(on system.System, cfg Config, routes http.Handler) (*Server, error) {
	listener, err := on.Listen(cfg.Address)
	if err != nil {
		return nil, err
	}
	s := &Server{url: "http://" + listener.Addr().String(), stopped: make(chan struct{})}
	if cfg.TLS != nil {
		s.url, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, cfg.TLS.Server())
	} else if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		return nil, errors.Join(fmt.Errorf("%s is not on loopback, so it needs TLS", cfg.Address), listener.Close())
	}

	mux := http.NewServeMux()
	mux.Handle("/", &guard{Config: cfg, next: routes})
	// Health describes only this process: restarting a node that lacks a quorum would not help.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := cfg.Ready(); err == nil {
			fmt.Fprintln(w, "ok")
		} else {
			http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
		}
	})
	s.server = &http.Server{
		Handler: mux, MaxHeaderBytes: 16 << 10, ErrorLog: slog.NewLogLogger(cfg.Log.Handler(), slog.LevelDebug),
		ReadTimeout: 10 * time.Second, WriteTimeout: Patience + 10*time.Second, IdleTimeout: time.Minute,
	}
	go func() {
		defer close(s.stopped)
		if err := s.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			cfg.Log.Error("HTTP is no longer served", "error", err)
		}
	}()
	return s, nil
}

// URL returns the base URL of the address that the server listens on.
func (s *Server) URL() string { return s.url }

// Close stops the server. Requests that are under way get a second, so that the one which killed a
// local run has its answer.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if s.server.Shutdown(ctx) != nil {
		_ = s.server.Close() // the listener's error, of which nothing follows
	}
	<-s.stopped
}

// ParseAddress reads HOST:PORT, :PORT or PORT as an address to listen on. Without a host it is
// loopback, and the port 0 stands for any that is free.
func ParseAddress(text string) (address string, loopback bool, err error) {
	host, port := "", text
	if strings.Contains(text, ":") {
		host, port, err = net.SplitHostPort(text)
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if _, wrong := strconv.ParseUint(port, 10, 16); err != nil || wrong != nil || net.ParseIP(host) == nil {
		return "", false, fmt.Errorf("%.80q is not an address to listen on; write IP:PORT, or :PORT for loopback", text)
	}
	return net.JoinHostPort(host, port), access.IsLoopback(host), nil
}

// JSON answers with a document.
func JSON[T any](w http.ResponseWriter, status int, document T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(document) // the client may have gone
}
