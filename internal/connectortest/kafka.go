package connectortest

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Kafka is franz-go's fake of a broker, behind a proxy.
type Kafka struct {
	*Proxy
	Cluster *kfake.Cluster
	Brokers []string
	// Options lead a connector through the proxy.
	Options []kgo.Opt
	t       *testing.T
}

// StartKafka starts a broker.
func StartKafka(t *testing.T, options ...kfake.Opt) *Kafka {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	k := &Kafka{Proxy: NewProxy(t), Cluster: cluster, Brokers: cluster.ListenAddrs(), t: t}
	k.Options = []kgo.Opt{kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, k.Address)
	})}
	k.Mend()
	return k
}

// Cut keeps connectors from the broker, until Mend.
func (k *Kafka) Cut() { k.Route("") }

// Mend undoes Cut.
func (k *Kafka) Mend() { k.Route(k.Brokers[0]) }

// Client returns a client of the test's own, which Cut does not affect.
func (k *Kafka) Client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(k.Brokers...))...)
	require.NoError(k.t, err)
	k.t.Cleanup(client.Close)
	return client
}
