package connectors

import (
	"context"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale-stream/gale/internal/testing/localrun"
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

// Committed returns the records of a topic that a consumer of committed records gets, partition by partition.
func (k *Kafka) Committed(topic string) []*kgo.Record { return k.read(topic, kgo.ReadCommitted()) }

// Logged is like Committed, with the records of aborted transactions.
func (k *Kafka) Logged(topic string) []*kgo.Record { return k.read(topic, kgo.ReadUncommitted()) }

func (k *Kafka) read(topic string, level kgo.IsolationLevel) (records []*kgo.Record) {
	unread := map[int32]int64{}
	for _, p := range k.Cluster.PartitionInfos(topic) {
		if p.LastStableOffset > 0 {
			unread[p.Partition] = p.LastStableOffset
		}
	}
	client := k.Client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(level), kgo.KeepControlRecords())
	defer client.Close()
	for len(unread) > 0 {
		fetches := client.PollFetches(k.t.Context())
		require.NoError(k.t, fetches.Err())
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
			if r.Offset+1 >= unread[r.Partition] {
				delete(unread, r.Partition)
			}
		}
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return int(a.Partition - b.Partition) })
	return records
}

// Kcat returns a line for each committed record of a topic, as kcat prints it in the given format. That shares
// no code with franz-go. If kcat is not installed it skips the test, or fails it if GALE_NEED_KCAT is set.
func (k *Kafka) Kcat(topic, format string) []string {
	path, err := exec.LookPath("kcat")
	if err != nil {
		require.Empty(k.t, os.Getenv("GALE_NEED_KCAT"), "GALE_NEED_KCAT is set, but kcat is not installed")
		k.t.Skip("kcat is not installed")
	}
	ctx, cancel := context.WithTimeout(k.t.Context(), localrun.Patience)
	defer cancel()
	kcat := exec.CommandContext(ctx, path, "-F", os.DevNull, "-C", "-b", k.Brokers[0], "-t", topic, "-e", "-q", "-f", format+`\n`,
		"-X", "isolation.level=read_committed", "-X", "check.crcs=true", "-X", "fetch.wait.max.ms=10")
	var complaints strings.Builder
	kcat.Stderr = &complaints
	out, err := kcat.Output()
	require.NoError(k.t, err, complaints.String())
	return strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
}
