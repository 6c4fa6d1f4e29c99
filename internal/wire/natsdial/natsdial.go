// Package natsdial connects the NATS connectors to a user's servers.
//
// Its connections never reconnect by themselves. A client that does so buffers messages and loses
// some unseen, whereas a connector must know which went over which connection.
package natsdial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Conn is a connection.
type Conn struct {
	*nats.Conn
	// Lost is closed when the connection is.
	Lost <-chan struct{}
}

// Dial connects to one of the servers in url, which are separated by commas.
func Dial(url string, options []nats.Option) (*Conn, error) {
	if url == "" {
		return nil, errors.New("there is no NATS server to connect to; set URL")
	}
	lost := make(chan struct{})
	all := []nats.Option{
		nats.Name("gale"),
		nats.PingInterval(5 * time.Second),
		nats.FlusherTimeout(5 * time.Second),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the default prints to stderr
	}
	all = append(all, options...)
	all = append(all, func(o *nats.Options) error {
		o.AllowReconnect, o.RetryOnFailedConnect, o.NoCallbacksAfterClientClose = false, false, false
		users := o.ClosedCB
		o.ClosedCB = func(nc *nats.Conn) {
			close(lost)
			if users != nil {
				users(nc)
			}
		}
		return nil
	})
	nc, err := nats.Connect(url, all...)
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	return &Conn{Conn: nc, Lost: lost}, nil
}

// Cause says why the connection was lost.
func (c *Conn) Cause() error {
	if err := c.LastError(); err != nil {
		return fmt.Errorf("%w: %w", nats.ErrConnectionClosed, err)
	}
	return nats.ErrConnectionClosed
}

// Explain adds the server's latest denial to an error. A request that permissions deny only times out.
func (c *Conn) Explain(err error) error {
	if last := c.LastError(); err != nil && errors.Is(last, nats.ErrPermissionViolation) {
		return fmt.Errorf("%w (%w)", err, last)
	}
	return err
}

// JetStream returns the connection's JetStream, in a domain if that is not empty.
func (c *Conn) JetStream(domain string, options ...jetstream.JetStreamOpt) (jetstream.JetStream, error) {
	if domain != "" {
		return jetstream.NewWithDomain(c.Conn, domain, options...)
	}
	return jetstream.New(c.Conn, options...)
}

// IsOutage reports whether err is one that passes by itself, unlike a wrong password or name.
func IsOutage(err error) bool {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return false
	}
	if e, ok := errors.AsType[*jetstream.APIError](err); ok {
		return e.Code >= 500 && e.ErrorCode != jetstream.JSErrCodeJetStreamNotEnabledForAccount
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return e.Op != "remote error" // which is a TLS alert
	}
	for _, passing := range []error{
		nats.ErrNoServers, nats.ErrConnectionClosed, nats.ErrTimeout, nats.ErrNoResponders,
		nats.ErrMaxConnectionsExceeded, io.EOF, context.DeadlineExceeded,
	} {
		if errors.Is(err, passing) {
			return true
		}
	}
	return false
}
