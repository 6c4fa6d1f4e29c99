package connectortest

import (
	"context"
	"net"
	"slices"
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
	direct  []kgo.Opt // lead past the proxy
	t       *testing.T
}

// StartKafka starts a broker on loopback.
func StartKafka(t *testing.T, options ...kfake.Opt) *Kafka { return startKafka(t, loopback, options) }

// StartKafkaInMemory starts a broker with no sockets, for a test on a fake clock. A connector reaches
// it only with [Kafka.Options].
func StartKafkaInMemory(t *testing.T, options ...kfake.Opt) *Kafka {
	var pipes kfake.VirtualNetwork // It takes port 0 as it is, and the proxy has that.
	k := startKafka(t, network{pipes.Listen, pipes.DialContext}, append(options, kfake.ListenFn(pipes.Listen), kfake.Ports(9092)))
	k.direct = []kgo.Opt{kgo.Dialer(pipes.DialContext)}
	return k
}

func startKafka(t *testing.T, n network, options []kfake.Opt) *Kafka {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	k := &Kafka{Proxy: newProxy(t, n), Cluster: cluster, Brokers: cluster.ListenAddrs(), t: t}
	k.Options = []kgo.Opt{kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
		return n.dial(ctx, network, k.Address)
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
	client, err := kgo.NewClient(slices.Concat(options, k.direct, []kgo.Opt{kgo.SeedBrokers(k.Brokers...)})...)
	require.NoError(k.t, err)
	k.t.Cleanup(client.Close)
	return client
}
