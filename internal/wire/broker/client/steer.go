package client

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/wait"
)

// AllClearSubject is where nimbus's leader names the servers that clients are to use, several times a second. NATS
// forwards a message over one route at most, so clients reach each other only if their servers do.
const AllClearSubject = "gale.allclear"

// AllClear returns the message that names some servers.
func AllClear(servers []string) []byte { return []byte(strings.Join(servers, " ")) }

// Clears reports whether an all-clear names a server.
func Clears(allClear []byte, server string) bool {
	return slices.Contains(strings.Fields(string(allClear)), server)
}

const (
	// A connection looks for another server once its own has had no all-clear for strayAfter.
	strayAfter = 1250 * time.Millisecond
	// scoutAgain is the time between two tries to reach a server while it looks.
	scoutAgain = 500 * time.Millisecond
)

// DialSteered is [Dial] for the servers of nimbus's nodes. The connection leaves a server that has no all-clear, as
// soon as another has. If none has, as when nimbus has no quorum, it stays where it is.
func DialSteered(url, token, name string, more ...nats.Option) (*nats.Conn, error) {
	h := &helm{dial: func(server string) (*nats.Conn, error) {
		return Dial(server, token, name+" (looking for a server)",
			append(slices.Clip(more), nats.NoReconnect(), nats.Timeout(choiceTimeout))...)
	}}
	conn, err := Dial(url, token, name, append(slices.Clip(more), h.attach)...)
	if err != nil {
		return nil, err
	}
	own, err := listen(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	go h.steer(own, conn.Servers())
	return conn, nil
}

// helm moves one connection between servers. It does without the connection's lock, which a write to a silent
// server can hold for long.
type helm struct {
	// dial makes another connection, to one server alone.
	dial func(server string) (*nats.Conn, error)
	// dialer is the connection's own, and socket the latest that it has made.
	dialer nats.CustomDialer
	socket atomic.Pointer[net.Conn]
	// next is the server that the next reconnect goes to, if any.
	next atomic.Pointer[string]
}

// attach is an option. It must come after [From].
func (h *helm) attach(o *nats.Options) error {
	h.dialer, o.CustomDialer, o.ReconnectToServerCB = o.CustomDialer, h, h.choose
	return nil
}

// Dial implements [nats.CustomDialer].
func (h *helm) Dial(network, address string) (net.Conn, error) {
	socket, err := h.dialer.Dial(network, address)
	if err == nil {
		h.socket.Store(&socket)
	}
	return socket, err
}

func (h *helm) choose(pool []nats.Server, _ nats.ServerInfo) (*nats.Server, time.Duration) {
	if next := h.next.Swap(nil); next != nil {
		if i := slices.IndexFunc(pool, func(s nats.Server) bool { return strings.HasSuffix(*next, "://"+s.URL.Host) }); i >= 0 {
			return &pool[i], 0
		}
	}
	return nil, 0
}

// steer returns once the connection is closed.
func (h *helm) steer(own *listener, servers []string) {
	stray := time.NewTimer(strayAfter)
	defer stray.Stop()
	for {
		select {
		case <-own.closed:
			return
		case msg := <-own.messages:
			if !own.cleared(msg) {
				continue
			}
			servers = own.conn.Servers()
		case <-stray.C:
			if len(servers) < 2 { // until an all-clear says that the cluster has grown
				continue
			}
			better, open := h.look(own, servers)
			if !open {
				return
			}
			if better != "" {
				h.next.Store(&better)
				_ = (*h.socket.Load()).Close() // if that fails, it is reconnecting already
			}
		}
		stray.Reset(strayAfter)
	}
}

// look returns a server that has the all-clear, or "" if the connection has it again first.
func (h *helm) look(own *listener, servers []string) (better string, open bool) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	found := make(chan string, len(servers))
	for _, server := range servers {
		go func() {
			for !h.scout(ctx, server) {
				if !wait.For(ctx, scoutAgain) {
					return
				}
			}
			found <- server
		}()
	}
	for {
		select {
		case <-own.closed:
			return "", false
		case msg := <-own.messages:
			if own.cleared(msg) {
				return "", true
			}
		case better = <-found:
			return better, true
		}
	}
}

// scout reports whether a server gets the all-clear before ctx ends or the server is lost. It waits for a second
// all-clear, since the first from a new leader may be on its way to the connection's own server too.
func (h *helm) scout(ctx context.Context, server string) bool {
	conn, err := h.dial(server)
	if err != nil {
		return false
	}
	defer conn.Close()
	l, err := listen(conn)
	for heard := 0; err == nil && heard < 2; {
		select {
		case <-ctx.Done():
			return false
		case <-l.closed:
			return false
		case msg := <-l.messages:
			if l.cleared(msg) {
				heard++
			}
		}
	}
	return err == nil
}

// listener takes the all-clears that reach a connection.
type listener struct {
	conn     *nats.Conn
	messages chan *nats.Msg
	closed   chan nats.Status
}

func listen(conn *nats.Conn) (*listener, error) {
	l := &listener{conn: conn, messages: make(chan *nats.Msg, 64), closed: conn.StatusChanged(nats.CLOSED)}
	_, err := conn.ChanSubscribe(AllClearSubject, l.messages)
	return l, err
}

func (l *listener) cleared(msg *nats.Msg) bool { return Clears(msg.Data, l.conn.ConnectedServerName()) }
