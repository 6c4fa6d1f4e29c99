// Package client connects to a cluster's NATS servers, with settings fit for Gale. It does not link the server.
package client

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/system"
)

// The time-outs, which both ends of a connection use.
const (
	// These two are long enough to outlast a process that is stopped for a few seconds.
	ConnectTimeout = 10 * time.Second
	WriteTimeout   = 10 * time.Second

	// choiceTimeout is what a silent server may cost, if there is another to try.
	choiceTimeout = 2 * time.Second
	reconnectWait = 50 * time.Millisecond
	// A server is given up for dead when it has left MaxPingsOut pings unanswered.
	PingInterval = time.Second
	MaxPingsOut  = 4
)

// Rights are the subjects that a client may use. They may hold wildcards.
type Rights struct{ Publish, Subscribe []string }

// Dial connects to a server over TCP, and fails if it cannot do so now. From then on the connection
// reconnects until it is closed. While it is down, publishing fails: nothing is kept to arrive late.
//
// The URL may be several, with commas between them.
func Dial(url, token, name string, more ...nats.Option) (*nats.Conn, error) {
	if url == "" { // which to NATS means port 4222 of this host
		return nil, fmt.Errorf("connect %q to NATS: no URL was given", name)
	}
	if strings.Contains(url, ",") {
		more = append(more, nats.Timeout(choiceTimeout))
	}
	return Connect(url, token, name, slog.New(slog.DiscardHandler), more...)
}

// Connect is [Dial] with a log, and with no URL if the options name a server in this process.
func Connect(url, token, name string, log *slog.Logger, more ...nats.Option) (*nats.Conn, error) {
	conn, err := nats.Connect(url, append([]nats.Option{
		nats.Name(name),
		nats.Token(token),
		nats.Timeout(ConnectTimeout),
		nats.FlusherTimeout(WriteTimeout),
		nats.ReconnectOnFlusherError(),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(reconnectWait),
		nats.ReconnectJitter(reconnectWait, reconnectWait),
		nats.ReconnectBufSize(-1),
		nats.PingInterval(PingInterval),
		nats.MaxPingsOutstanding(MaxPingsOut),
		// The default handler writes to stderr.
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn("NATS connection reported an error", "connection", name, "error", err)
		}),
	}, more...)...)
	if err != nil {
		return nil, fmt.Errorf("connect %q to NATS: %w", name, err)
	}
	return conn, nil
}

// From has a connection dial on a system.
func From(s system.System) nats.Option {
	return func(o *nats.Options) error {
		// On the real one, the client looks names up itself, to spread over their addresses.
		o.CustomDialer, o.SkipHostLookup = dialer{s, o}, s != system.Real
		return nil
	}
}

type dialer struct {
	system  system.System
	options *nats.Options
}

func (d dialer) Dial(_, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), d.options.Timeout)
	defer cancel()
	return d.system.Dial(ctx, address)
}
