package kafkaspout_test

import (
	"crypto/tls"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/internal/testing/bubble"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout/kafkaspout"
	"github.com/gale-stream/gale/topology"
)

type setup = connectors.Setup

var count = localrun.Count

// rig is a broker with the topic "numbers".
type rig struct {
	*connectors.Kafka
	t          *testing.T
	client     *kgo.Client
	partitions int
	config     kafkaspout.Config[int]
}

var producing = []kgo.Opt{kgo.DefaultProduceTopic("numbers"), kgo.RecordPartitioner(kgo.ManualPartitioner())}

func newRig(t *testing.T, partitions int, options ...kfake.Opt) *rig {
	t.Parallel()
	return rigOn(t, connectors.StartKafka, partitions, options...)
}

// inMemory runs a test on a fake clock.
func inMemory(t *testing.T, partitions int, test func(t *testing.T, r *rig)) {
	bubble.Test(t, func(t *testing.T) { test(t, rigOn(t, connectors.StartKafkaInMemory, partitions)) })
}

func rigOn(t *testing.T, start func(*testing.T, ...kfake.Opt) *connectors.Kafka, partitions int, options ...kfake.Opt) *rig {
	k := start(t, append(options, kfake.SeedTopics(int32(partitions), "numbers"))...)
	return &rig{k, t, k.Client(producing...), partitions, kafkaspout.Config[int]{Brokers: k.Brokers, Options: k.Options, Topic: "numbers", Group: "readers"}}
}

func (r *rig) send(records ...*kgo.Record) {
	require.NoError(r.t, r.client.ProduceSync(r.t.Context(), records...).FirstErr())
}

func (r *rig) produce(first, end int) {
	var records []*kgo.Record
	for n := first; n < end; n++ {
		records = append(records, &kgo.Record{Partition: int32(n % r.partitions), Value: []byte(strconv.Itoa(n))})
	}
	r.send(records...)
}

func (r *rig) read(s setup) *connectors.Reading[int] {
	return connectors.Read(r.t, kafkaspout.New(r.config), s)
}

func sorted(numbers []int) []int { return slices.Sorted(slices.Values(numbers)) }

func (r *rig) readToEnd(s setup) []int {
	r.t.Helper()
	config := r.config
	config.StopAtEnd = true
	reading := connectors.Read(r.t, kafkaspout.New(config), s)
	require.NoError(r.t, reading.Wait())
	return sorted(reading.Values())
}

func (r *rig) reportAtEnd(s setup) *gale.Report {
	r.t.Helper()
	config := r.config
	config.StopAtEnd = true
	reading := connectors.Read(r.t, kafkaspout.New(config), s)
	require.NoError(r.t, reading.Wait())
	return reading.Report()
}

// committed returns the sum of the group's offsets.
func (r *rig) committed() (sum int) {
	offsets, err := kadm.NewClient(r.client).FetchOffsets(r.t.Context(), r.config.Group)
	require.NoError(r.t, err)
	offsets.Each(func(o kadm.OffsetResponse) { sum += int(o.At) })
	return sum
}

func tasks(n int) []topology.SpoutOption { return []topology.SpoutOption{topology.Parallelism(n)} }

func TestOffsetsAreCommittedOnlyWithTheirEpoch(t *testing.T) {
	r := newRig(t, 3)
	r.produce(0, 3000)
	reading := r.read(setup{Uncommitted: true})
	reading.Await(t, 3000)
	reading.Crash()
	assert.Zero(t, r.committed())
	assert.Equal(t, count(0, 3000), r.readToEnd(setup{Spout: tasks(2)}))
	assert.Equal(t, 3000, r.committed())
	r.produce(3000, 3010)
	assert.Equal(t, count(3000, 3010), r.readToEnd(setup{Spout: tasks(4)}))
}

func TestTheCheckpointDecidesWhereReadingResumesWithAnyNumberOfTasks(t *testing.T) {
	r := newRig(t, 5)
	state := t.TempDir()
	for i, n := range []int{2, 5, 3} {
		r.produce(i*100, (i+1)*100)
		r.readToEnd(setup{}) // which puts the group ahead of the checkpoint
		reading := r.read(setup{State: state, Spout: tasks(n)})
		if i == 0 {
			r.produce(0, 100)
		}
		reading.Await(t, 100)
		require.NoError(t, reading.Drain())
		assert.Equal(t, count(i*100, (i+1)*100), sorted(reading.Values()))
	}
}

func TestAnOutageLosesAndRepeatsNothing(t *testing.T) {
	inMemory(t, 2, func(t *testing.T, r *rig) {
		r.produce(0, 100)
		reading := r.read(setup{})
		localrun.Eventually(t, "all was committed", func() bool { return len(reading.Values()) == 100 && r.committed() == 100 })
		r.Cut()
		r.produce(100, 200)
		reading.AwaitLog("cannot be read")
		r.Mend()
		reading.Await(t, 200)
		reading.AwaitLog("can be read again")
		require.NoError(t, reading.Drain())
		assert.Equal(t, count(0, 200), sorted(reading.Values()))
		assert.Equal(t, 200, r.committed())
		assert.Len(t, reading.Logged("cannot be read"), 1)
	})
}

func TestPartitionsMayMoveAndBeAdded(t *testing.T) {
	r := newRig(t, 1)
	r.produce(0, 1)
	r.config.Start, r.config.Options = kafkaspout.Newest(), []kgo.Opt{kgo.MetadataMinAge(50 * time.Millisecond)}
	assert.Empty(t, r.readToEnd(setup{}))
	r.produce(1, 10) // The start was committed, so these are not skipped.
	reading := r.read(setup{Spout: tasks(2)})
	reading.Await(t, 9)
	localrun.Eventually(t, "all was committed", func() bool { return r.committed() == 10 })

	node, _, err := r.Cluster.AddNode(-1, 0)
	require.NoError(t, err)
	require.NoError(t, r.Cluster.MoveTopicPartition("numbers", 0, node))
	r.client, r.partitions = r.Client(producing...), 3
	_, err = kadm.NewClient(r.client).UpdatePartitions(t.Context(), 3, "numbers")
	require.NoError(t, err)
	r.produce(10, 40)
	assert.Equal(t, count(1, 40), sorted(reading.Await(t, 39)))
}

func TestTimestampsStartTheReadingAndALiveClock(t *testing.T) {
	r := newRig(t, 1)
	now := time.Now()
	for n, age := range []time.Duration{3 * time.Hour, 2 * time.Hour, 0} {
		r.send(&kgo.Record{Value: []byte(strconv.Itoa(n)), Timestamp: now.Add(-age)})
	}
	assert.Equal(t, []int{2}, r.readToEnd(setup{Spout: []topology.SpoutOption{topology.Live(), topology.Deadline(time.Hour)}}))
	r.config.Group, r.config.Start = "later", kafkaspout.AtTime(now.Add(-150*time.Minute))
	assert.Equal(t, []int{1, 2}, r.readToEnd(setup{Spout: []topology.SpoutOption{topology.Deadline(time.Hour)}}))
}

func TestAbortedRecordsAndMarkersAreNotTuples(t *testing.T) {
	r := newRig(t, 1)
	r.client = r.Client(append(producing, kgo.TransactionalID("producer"))...)
	for i, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		require.NoError(t, r.client.BeginTransaction())
		r.produce(i*10, i*10+10)
		require.NoError(t, r.client.EndTransaction(t.Context(), end))
	}
	r.config.DeadLetter = func(record *kgo.Record, _ error) { t.Errorf("offset %d is a dead letter", record.Offset) }
	state := t.TempDir()
	assert.Equal(t, count(10, 20), r.readToEnd(setup{State: state}))
	assert.Equal(t, 33, r.committed(), "the group has no lag")

	require.NoError(t, r.Cluster.DeleteRecords("numbers", 0, 33))
	assert.Zero(t, r.reportAtEnd(setup{State: state}).Outcomes.Lost, "they were no unread records")
}

func TestUndecodableAndRemovedRecordsAreReported(t *testing.T) {
	r := newRig(t, 1)
	r.readToEnd(setup{})
	r.produce(0, 10)
	require.NoError(t, r.Cluster.DeleteRecords("numbers", 0, 8))
	r.send(kgo.StringRecord("{"), &kgo.Record{}, kgo.StringRecord("10"))
	var dead localrun.List[int64]
	r.config.StopAtEnd, r.config.DeadLetter = true, func(record *kgo.Record, _ error) { dead.Add(record.Offset) }
	reading := r.read(setup{})
	require.NoError(t, reading.Wait())
	assert.Equal(t, []int{8, 9, 10}, reading.Values())
	assert.Equal(t, []int64{10, 11}, dead.Values())
	assert.EqualValues(t, 2, reading.Connector().Counters["dead_letters"])
	assert.Len(t, reading.Logged("from=0 through=7"), 1)
	assert.Equal(t, outcome.Ledger{Emitted: 11, Complete: 3, Lost: 8}, reading.Report().Outcomes)
}

func TestWhatCannotBeReadIsRefused(t *testing.T) {
	r := newRig(t, 1)
	r.Client(kgo.ConsumerGroup("busy"), kgo.ConsumeTopics("numbers"))
	_, err := r.Cluster.WaitGroupStable(t.Context(), "busy", 1)
	require.NoError(t, err)
	type config = kafkaspout.Config[int]
	for want, spoil := range map[string]func(*config){
		"set Brokers":         func(c *config) { c.Brokers = nil },
		"needs a Topic":       func(c *config) { c.Group = "" },
		"UNKNOWN_TOPIC":       func(c *config) { c.Topic = "letters" },
		`"busy" has members`:  func(c *config) { c.Group = "busy" },
		"say what to consume": func(c *config) { c.Options = []kgo.Opt{kgo.ConsumeTopics("numbers")} },
	} {
		c := r.config
		spoil(&c)
		assert.ErrorContains(t, connectors.Read(t, kafkaspout.New(c), setup{}).Wait(), want)
	}
}

func TestTLSAndAuthentication(t *testing.T) {
	serverTLS, clientTLS := connectors.TLS()
	r := newRig(t, 1, kfake.TLS(serverTLS), kfake.EnableSASL(), kfake.Superuser("PLAIN", "u", "p"))
	r.config.Options = []kgo.Opt{kgo.DialTLSConfig(clientTLS), kgo.SASL(plain.Auth{User: "u", Pass: "p"}.AsMechanism())}
	r.client = r.Client(slices.Concat(producing, r.config.Options)...)
	r.produce(0, 3)
	assert.Equal(t, count(0, 3), r.readToEnd(setup{}))
	r.config.Options[0] = kgo.DialTLS()
	assert.ErrorContains(t, r.read(setup{}).Wait(), "certificate")
}

func TestAMissingClientCertificateIsRefused(t *testing.T) {
	serverTLS, clientTLS := connectors.TLS()
	serverTLS.ClientAuth = tls.RequireAnyClientCert
	r := newRig(t, 1, kfake.TLS(serverTLS))
	r.config.Options = []kgo.Opt{kgo.DialTLSConfig(clientTLS)}
	assert.ErrorContains(t, r.read(setup{}).Wait(), "certificate required")
}
