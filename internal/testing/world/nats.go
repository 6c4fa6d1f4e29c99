package world

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/nats-io/nats-server/v2/server"
)

// A NATS server has no option for what it listens and dials on, and a goroutine that waits on a real
// socket stops a fake clock. So this file reaches into the server's private parts, which are those of
// the version in go.mod. All else in the server runs unchanged, but that routes are not pooled.

//go:linkname createRoute github.com/nats-io/nats-server/v2/server.(*Server).createRoute
func createRoute(s *server.Server, conn net.Conn, to *url.URL, kind server.RouteType, gossip byte, account string) unsafe.Pointer

// field returns a private field of a server.
func field(s *server.Server, name string) reflect.Value {
	f := reflect.ValueOf(s).Elem().FieldByName(name)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

// StartNATS starts a server whose clients and routes are on the world's network.
func (p *Process) StartNATS(settings *server.Options, made func(*server.Server)) error {
	var r *router
	var err error
	if settings.Cluster.Port != 0 {
		if r, err = p.newRouter(settings); err != nil {
			return err
		}
	}
	s, err := server.NewServer(settings)
	if err != nil {
		return err
	}
	if !settings.DontListen {
		clients, err := p.Listen(net.JoinHostPort(settings.Host, strconv.Itoa(max(settings.Port, 0))))
		if err != nil {
			return err
		}
		field(s, "listener").Set(reflect.ValueOf(clients))
	}
	defer func() {
		p.w.mu.Lock()
		defer p.w.mu.Unlock()
		p.nats = s
	}()
	if made(s); r != nil {
		return r.start(s)
	}
	s.Start()
	return nil
}

// router makes a server's routes, when the server would.
type router struct {
	p        *Process
	server   *server.Server
	settings *server.Options
	port     string // which is the same on all machines
	listener net.Listener
}

func (p *Process) newRouter(settings *server.Options) (r *router, err error) {
	cluster := &settings.Cluster
	r = &router{p: p, settings: settings, port: strconv.Itoa(cluster.Port)}
	if r.listener, err = p.Listen(net.JoinHostPort(cluster.Host, r.port)); err != nil {
		return nil, err
	}
	cluster.Host, cluster.Port, cluster.PoolSize, cluster.Advertise = "127.0.0.1", server.RANDOM_PORT, -1, asName(cluster.Advertise)
	for _, route := range settings.Routes {
		route.Host = asName(route.Host)
	}
	return r, nil
}

// asName puts a dot after an address's host, so that the server looks it up even if it is an IP address.
func asName(address string) string { return strings.Replace(address, ":", ".:", 1) }

// done is the answer to a look-up that has made the route. The server takes it for its own address, and
// so dials nothing.
const done = "simulated"

func (r *router) start(s *server.Server) error {
	r.server = s
	field(s, "routeResolver").Set(reflect.ValueOf(r))
	field(s, "routesToSelf").Set(reflect.ValueOf(map[string]struct{}{net.JoinHostPort(done, r.port): {}}))
	s.SetLogger(quiet{s.Logger()}, false, false)
	s.Start()
	// The server insists on a real listener. With a deadline that has passed, it only ever sleeps on it.
	for s.ClusterAddr() == nil {
		runtime.Gosched()
	}
	lock := field(s, "mu").Addr().Interface().(sync.Locker)
	lock.Lock()
	defer lock.Unlock()
	held := field(s, "routeListener")
	socket := held.Interface().(*net.TCPListener)
	held.Set(reflect.ValueOf(listenerPair{socket, r.listener}))
	if err := socket.SetDeadline(time.Unix(1, 0)); err != nil {
		return err
	}
	go func() {
		for conn, err := r.listener.Accept(); err == nil; conn, err = r.listener.Accept() {
			go r.adopt(conn, nil, server.Implicit)
		}
	}()
	return nil
}

// listenerPair is the server's real listener, which frees the simulated port too when it is closed.
type listenerPair struct {
	net.Listener
	simulated net.Listener
}

func (l listenerPair) Close() error { return errors.Join(l.Listener.Close(), l.simulated.Close()) }

func (r *router) adopt(conn net.Conn, to *url.URL, kind server.RouteType) {
	if !r.server.Running() {
		_ = conn.Close() // which cannot fail
		return
	}
	createRoute(r.server, conn, to, kind, 0, "")
}

// LookupHost is what the server calls just before it would dial a route.
func (r *router) LookupHost(ctx context.Context, host string) ([]string, error) {
	address := net.JoinHostPort(host, r.port)
	if address == r.settings.Cluster.Advertise {
		return []string{done}, nil
	}
	conn, err := r.p.Dial(ctx, net.JoinHostPort(strings.TrimSuffix(host, "."), r.port))
	if err != nil {
		return nil, fmt.Errorf("the route: %w", err)
	}
	if i := slices.IndexFunc(r.settings.Routes, func(route *url.URL) bool { return route.Host == address }); i >= 0 {
		r.adopt(conn, r.settings.Routes[i], server.Explicit)
	} else { // another server has told of it
		cluster := &r.settings.Cluster
		r.adopt(conn, &url.URL{Scheme: "nats", User: url.UserPassword(cluster.Username, cluster.Password), Host: address}, server.Implicit)
	}
	return []string{done}, nil
}

// quiet drops the server's complaints about the real listener.
type quiet struct{ server.Logger }

func (q quiet) Errorf(format string, args ...any) {
	if !strings.HasPrefix(format, "Temporary %s Accept Error") {
		q.Logger.Errorf(format, args...)
	}
}
