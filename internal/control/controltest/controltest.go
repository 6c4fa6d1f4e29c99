// Package controltest lets a test send and receive the control protocol's messages over a real NATS
// server. It is for testing one party against exact messages: stale, forged, lost or out of order.
package controltest

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/wire/broker"
)

// Patience is how long a test waits for something that must happen.
const Patience = time.Minute

// Network is a NATS server that ends with its test.
type Network struct {
	*broker.Server
	t *testing.T
	// own is the test's connection. Having one keeps what the test sends in order.
	own *nats.Conn
}

// NewNetwork starts a server with no listener.
func NewNetwork(t *testing.T) *Network {
	server, err := broker.Start(broker.Options{})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	n := &Network{Server: server, t: t}
	n.own = n.Conn()
	return n
}

// Conn returns a new connection.
func (n *Network) Conn() *nats.Conn {
	conn, err := n.Connect(n.t.Name())
	require.NoError(n.t, err)
	return conn
}

// Client returns a client on the connection that [Send] uses.
func (n *Network) Client() control.Client { return control.Client{Conn: n.own} }

// Send publishes a message.
func Send[M any](n *Network, subject string, message M) {
	require.NoError(n.t, control.Publish(n.own, subject, message))
}

// Inbox holds the messages that came on a subject.
type Inbox[M any] struct {
	t   *testing.T
	sub *nats.Subscription
}

// Listen returns an inbox that gets all that is sent from now on.
func Listen[M any](n *Network, subject string) Inbox[M] {
	sub, err := n.own.SubscribeSync(subject)
	require.NoError(n.t, err)
	require.NoError(n.t, n.own.FlushTimeout(Patience))
	return Inbox[M]{t: n.t, sub: sub}
}

// Next waits for a message.
func (in Inbox[M]) Next() M {
	in.t.Helper()
	return in.Until(func(M) bool { return true })
}

// Until skips messages until one is wanted.
func (in Inbox[M]) Until(wanted func(M) bool) M {
	in.t.Helper()
	for end := time.Now().Add(Patience); ; {
		require.True(in.t, time.Now().Before(end), "no message on %s was the one wanted", in.sub.Subject)
		msg, err := in.sub.NextMsg(Patience)
		require.NoError(in.t, err, "waiting on %s", in.sub.Subject)
		message, err := control.Decode[M](msg.Data)
		require.NoError(in.t, err)
		if wanted(message) {
			return message
		}
	}
}
