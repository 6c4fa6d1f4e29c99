package connectors

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/localrun"
)

// NATS is a server with JetStream, behind a proxy.
type NATS struct {
	*Proxy
	URL string
	// Conn and JetStream are the test's own, and are made anew by Start.
	Conn      *nats.Conn
	JetStream jetstream.JetStream

	t       *testing.T
	options server.Options
	client  []nats.Option
	server  *server.Server
}

// StartNATS starts a server. The client's options are for the test's own connection.
func StartNATS(t *testing.T, options server.Options, client ...nats.Option) *NATS {
	options.Host, options.Port, options.NoSigs, options.NoLog = "127.0.0.1", server.RANDOM_PORT, true, true
	options.JetStream, options.StoreDir, options.TLSTimeout, options.AuthTimeout = true, t.TempDir(), 30, 30
	n := &NATS{Proxy: NewProxy(t), t: t, options: options, client: client}
	n.URL = "nats://" + n.Address
	n.Start()
	t.Cleanup(n.Stop)
	return n
}

// Start starts the server again, on what it has stored.
func (n *NATS) Start() {
	var err error
	n.server, err = server.NewServer(n.options.Clone())
	require.NoError(n.t, err)
	n.server.Start()
	require.True(n.t, n.server.ReadyForConnections(time.Minute))
	n.Conn, err = nats.Connect("nats://"+n.server.Addr().String(), append(n.client, nats.NoReconnect(), nats.Timeout(time.Minute))...)
	require.NoError(n.t, err)
	n.JetStream, err = jetstream.New(n.Conn, jetstream.WithDefaultTimeout(time.Minute))
	require.NoError(n.t, err)
	n.Mend()
}

// Cut keeps connectors from the server, until Mend. The test's own connection stays.
func (n *NATS) Cut() { n.Route("") }

// Mend undoes Cut.
func (n *NATS) Mend() { n.Route(n.server.Addr().String()) }

// Stop stops the server.
func (n *NATS) Stop() {
	n.Cut()
	n.Conn.Close()
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

// AwaitSubscribers waits until a subject has a number of subscriptions.
func (n *NATS) AwaitSubscribers(subject string, count int) {
	n.t.Helper()
	localrun.Eventually(n.t, "the spout subscribed", func() bool { return n.server.GlobalAccount().Interest(subject) == count })
}
