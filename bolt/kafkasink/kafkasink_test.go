package kafkasink_test

import (
	"crypto/rand"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/gale-stream/gale/bolt/kafkasink"
	"github.com/gale-stream/gale/internal/bubble"
	"github.com/gale-stream/gale/internal/connectortest"
)

func start(t *testing.T, options ...kfake.Opt) (*connectortest.Kafka, kafkasink.Config[string]) {
	t.Parallel()
	return sinkTo(connectortest.StartKafka(t, append(options, kfake.SeedTopics(1, "out"))...))
}

func startInMemory(t *testing.T) (*connectortest.Kafka, kafkasink.Config[string]) {
	return sinkTo(connectortest.StartKafkaInMemory(t, kfake.SeedTopics(1, "out")))
}

func sinkTo(k *connectortest.Kafka) (*connectortest.Kafka, kafkasink.Config[string]) {
	return k, kafkasink.Config[string]{
		Brokers: k.Brokers, Options: k.Options, Topic: "out",
		Encode: func(s string) ([]byte, error) { return []byte(s), nil },
	}
}

// produced returns all the records of a topic.
func produced(t *testing.T, k *connectortest.Kafka, topic string) (records []*kgo.Record, values []string) {
	client := k.Client(kgo.ConsumeTopics(topic))
	for len(records) < int(k.Cluster.PartitionInfo(topic, 0).HighWatermark) {
		fetches := client.PollFetches(t.Context())
		require.NoError(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			records, values = append(records, r), append(values, string(r.Value))
		}
	}
	return records, values
}

func numbers(first, end int) (texts []string) {
	for n := first; n < end; n++ {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

func TestRecordsHaveAKeyALevelAndAnIDThatARepeatShares(t *testing.T) {
	k, config := start(t)
	config.Encode, config.Key = nil, func(s string) []byte { return []byte(s[:1]) }
	for range 2 {
		require.NoError(t, connectortest.Release(t, kafkasink.New(config), "w", 3, "one", "two"))
	}
	records, values := produced(t, k, "out")
	require.Equal(t, []string{`"one"`, `"two"`, `"one"`, `"two"`}, values)
	assert.Equal(t, "t", string(records[1].Key))
	assert.Equal(t, []kgo.RecordHeader{{Key: "Gale-Level", Value: []byte("1")}, {Key: "Gale-Id", Value: []byte("w/3/1")}}, records[1].Headers)
	assert.Equal(t, records[1].Headers, records[3].Headers)
}

func TestAnOutageLosesAndRepeatsNothing(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		k, config := startInMemory(t)
		w := connectortest.Write(t, kafkasink.New(config))
		w.Send(numbers(0, 100)...)
		connectortest.Eventually(t, "they were produced", func() bool { return k.Cluster.PartitionInfo("out", 0).HighWatermark == 100 })
		k.Cut()
		w.Send(numbers(100, 20_000)...)
		w.AwaitLog(connectortest.OutageBegins)
		k.Mend()
		require.NoError(t, w.End())
		_, values := produced(t, k, "out")
		assert.Equal(t, numbers(0, 20_000), values)
		assert.Len(t, w.Logged(connectortest.OutageBegins), 1)
	})
}

func TestARecordWhoseReplyIsLostIsThereOnce(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		k, config := startInMemory(t)
		config.Options = append(config.Options, kgo.ProducerBatchCompression(kgo.NoCompression()))
		happened := k.LoseReplyTo("unsure")
		require.NoError(t, connectortest.Write(t, kafkasink.New(config)).End("unsure", "next"))
		assert.True(t, happened())
		_, values := produced(t, k, "out")
		assert.Equal(t, []string{"unsure", "next"}, values)
	})
}

func TestOnlyTheRecordsThatAreTooLargeGoToDeadLetters(t *testing.T) {
	k, config := start(t)
	require.NoError(t, k.Cluster.CreateTopic("small", 1, map[string]string{"max.message.bytes": "1000"}))
	var dead connectortest.List[string]
	config.Topic, config.DeadLetter = "small", dead.DeadLetter
	forTheBroker, forTheClient := "", strings.Repeat("x", 2<<20)
	for range 200 {
		forTheBroker += rand.Text()
	}
	require.NoError(t, connectortest.Release(t, kafkasink.New(config), "w", 1, "a", forTheBroker, "b", forTheClient, "c"))
	assert.True(t, len(dead.Values()) == 2 && dead.Values()[0] == forTheBroker && dead.Values()[1] == forTheClient)
	_, values := produced(t, k, "small")
	assert.ElementsMatch(t, []string{"a", "b", "c"}, values, "what was refused at first may come last")
}

func TestRecordsWaitForTheirTopic(t *testing.T) {
	k, config := start(t)
	config.Topic, config.Options = "later", append(config.Options, kgo.UnknownTopicRetries(0))
	w := connectortest.Write(t, kafkasink.New(config))
	w.Send("a", "b")
	w.AwaitLog("UNKNOWN_TOPIC")
	require.NoError(t, k.Cluster.CreateTopic("later", 1, nil))
	require.NoError(t, w.End("c"))
	_, values := produced(t, k, "later")
	assert.ElementsMatch(t, []string{"a", "b", "c"}, values, "what was refused at first may come last")
}

func TestTLSAndAuthentication(t *testing.T) {
	serverTLS, clientTLS := connectortest.TLS()
	k, config := start(t, kfake.TLS(serverTLS), kfake.EnableSASL(), kfake.Superuser("PLAIN", "u", "p"))
	config.Options = []kgo.Opt{kgo.DialTLSConfig(clientTLS), kgo.SASL(plain.Auth{User: "u", Pass: "p"}.AsMechanism())}
	require.NoError(t, connectortest.Write(t, kafkasink.New(config)).End("a"))
	assert.EqualValues(t, 1, k.Cluster.PartitionInfo("out", 0).HighWatermark)
	// kfake hangs up on a wrong password, where a broker sends this.
	k.Cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		k.Cluster.KeepControl()
		return &kmsg.SASLAuthenticateResponse{Version: request.GetVersion(), ErrorCode: kerr.SaslAuthenticationFailed.Code}, nil, true
	})
	assert.ErrorContains(t, connectortest.Write(t, kafkasink.New(config)).End(), "SASL")
	config.Options[0] = kgo.DialTLS()
	assert.ErrorContains(t, connectortest.Write(t, kafkasink.New(config)).End(), "certificate")
}
