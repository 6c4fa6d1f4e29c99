package kafkasink_test

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/gale-stream/gale/bolt/kafkasink"
	"github.com/gale-stream/gale/internal/testing/bubble"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
)

func start(t *testing.T, options ...kfake.Opt) (*connectors.Kafka, kafkasink.Config[string]) {
	t.Parallel()
	return sinkTo(connectors.StartKafka(t, append(options, kfake.SeedTopics(1, "out"))...))
}

func startInMemory(t *testing.T) (*connectors.Kafka, kafkasink.Config[string]) {
	return sinkTo(connectors.StartKafkaInMemory(t, kfake.SeedTopics(1, "out")))
}

func sinkTo(k *connectors.Kafka) (*connectors.Kafka, kafkasink.Config[string]) {
	return k, kafkasink.Config[string]{
		Brokers: k.Brokers, Options: k.Options, Topic: "out",
		Encode: func(s string) ([]byte, error) { return []byte(s), nil },
	}
}

func values(records []*kgo.Record) (texts []string) {
	for _, r := range records {
		texts = append(texts, string(r.Value))
	}
	return texts
}

func release(t *testing.T, config kafkasink.Config[string], writer string, epoch uint64, texts ...string) {
	t.Helper()
	require.NoError(t, connectors.Release(t, kafkasink.New(config), writer, epoch, texts...))
}

// beforeFirstCommit calls f when the broker has got that request, and has yet to act on it.
func beforeFirstCommit(k *connectors.Kafka, f func()) {
	var seen atomic.Bool
	k.Cluster.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if !seen.Swap(true) {
			f()
		}
		return nil, nil, false
	})
}

// incompressible returns a random text of about so many bytes.
func incompressible(bytes int) (text string) {
	for len(text) < bytes {
		text += rand.Text()
	}
	return text
}

func numbers(first, end int) (texts []string) {
	for n := first; n < end; n++ {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

func TestKcatReadsEachRecordOnceWithItsKeyAndHeaders(t *testing.T) {
	k, config := start(t)
	config.Encode, config.Key = nil, func(s string) []byte { return []byte(s[:1]) }
	k.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.TxnOffsetCommit}})
	long := strings.Repeat("z", 500) // which the client compresses
	for range 2 {
		release(t, config, "w", 3, "one", "twö", long)
	}
	require.Len(t, k.Logged("out"), 6, "the first transaction was aborted")
	assert.Equal(t, []string{
		`o "one" Gale-Level=1,Gale-Id=w/3/0`, `t "twö" Gale-Level=1,Gale-Id=w/3/1`, `z "` + long + `" Gale-Level=1,Gale-Id=w/3/2`,
	}, k.Kcat("out", "%k %s %h"))
}

func TestWhatIsReleasedAgainIsNotWrittenAgain(t *testing.T) {
	k, config := start(t)
	release(t, config, "w", 3, "a", "b") // as if a crash came after the first of the epoch's transactions
	release(t, config, "w", 3, "a", "b", "c")
	release(t, config, "w", 2, "earlier")
	release(t, config, "w", 4, "d")
	release(t, config, "another", 1, "e")
	assert.Equal(t, []string{"a", "b", "c", "d", "e"}, values(k.Logged("out")))
}

// The group's name and its metadata are never changed: they stand for what is in users' clusters.
func TestStoredProgressIsRead(t *testing.T) {
	k, config := start(t)
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: "out", LeaderEpoch: -1, Metadata: "epoch 7, items 2"})
	require.NoError(t, kadm.NewClient(k.Client()).CommitAllOffsets(t.Context(), "gale-run/it/0", offsets))
	release(t, config, "run/it/0", 7, "a", "b", "c")
	assert.Equal(t, []string{"c"}, values(k.Committed("out")))
}

func TestAZombieIsFenced(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		k, config := startInMemory(t)
		stuck, replaced, ended := make(chan struct{}), make(chan struct{}), make(chan error)
		beforeFirstCommit(k, func() {
			close(stuck)
			k.Cluster.SleepControl(func() { <-replaced })
		})
		go func() { ended <- connectors.Release(t, kafkasink.New(config), "w", 3, "zombie's a", "zombie's b") }()
		<-stuck
		release(t, config, "w", 3, "a", "b")
		close(replaced)
		require.NoError(t, <-ended)
		assert.Equal(t, []string{"a", "b"}, values(k.Committed("out")))
		assert.Equal(t, []string{"zombie's a", "zombie's b", "a", "b"}, values(k.Logged("out")))
	})
}

func TestAnOutageLosesAndRepeatsNothing(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		k, config := startInMemory(t)
		w := connectors.Write(t, kafkasink.New(config))
		w.Send(numbers(0, 100)...)
		localrun.Eventually(t, "they were produced", func() bool { return len(k.Committed("out")) == 100 })
		k.Cut()
		w.Send(numbers(100, 20_000)...)
		w.AwaitLog(connectors.OutageBegins)
		k.Mend()
		require.NoError(t, w.End())
		assert.Equal(t, numbers(0, 20_000), values(k.Committed("out")))
		assert.Len(t, w.Logged(connectors.OutageBegins), 1)
	})
}

func TestARecordWhoseReplyIsLostIsThereOnce(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		k, config := startInMemory(t)
		config.Options = append(config.Options, kgo.ProducerBatchCompression(kgo.NoCompression()))
		happened := k.LoseReplyTo("unsure")
		require.NoError(t, connectors.Write(t, kafkasink.New(config)).End("unsure", "next"))
		assert.True(t, happened())
		assert.Equal(t, []string{"unsure", "next"}, values(k.Committed("out")))
	})
}

func TestACommitWhoseReplyIsLostIsNotRepeated(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		k, config := startInMemory(t)
		beforeFirstCommit(k, k.Cut)
		w := connectors.Write(t, kafkasink.New(config))
		w.Send("a", "b")
		w.AwaitLog("committing")
		k.Mend()
		require.NoError(t, w.End("c"))
		assert.Equal(t, []string{"a", "b", "c"}, values(k.Logged("out")))
	})
}

func TestOnlyTheRecordsThatAreTooLargeGoToDeadLetters(t *testing.T) {
	k, config := start(t)
	require.NoError(t, k.Cluster.CreateTopic("small", 1, map[string]string{"max.message.bytes": "1000"}))
	var dead localrun.List[string]
	config.Topic, config.DeadLetter = "small", func(v string, cause error) error {
		assert.Zero(t, k.Cluster.PartitionInfo("small", 0).LastStableOffset, "a dead letter comes before the commit that would skip it")
		return dead.DeadLetter(v, cause)
	}
	forTheBroker, forTheClient := incompressible(5000), strings.Repeat("x", 2<<20)
	release(t, config, "w", 1, "a", forTheBroker, "b", forTheClient, "c")
	assert.True(t, slices.Equal([]string{forTheBroker, forTheClient}, dead.Values()))

	config.DeadLetter = dead.DeadLetter
	release(t, config, "w", 2, forTheBroker)
	release(t, config, "w", 3, forTheClient)
	assert.Len(t, dead.Values(), 4)
	assert.Equal(t, []string{"a", "b", "c"}, values(k.Logged("small")), "nothing had to be aborted")
	partition := k.Cluster.PartitionInfo("small", 0)
	assert.Equal(t, partition.HighWatermark, partition.LastStableOffset, "no transaction is left open")
}

func TestEachKeyKeepsItsOrderThroughRefusalsAndFaults(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			bubble.Test(t, func(t *testing.T) { checkOrder(t, mathrand.New(mathrand.NewPCG(seed, 0))) })
		})
	}
}

func checkOrder(t *testing.T, random *mathrand.Rand) {
	k, config := startInMemory(t)
	require.NoError(t, k.Cluster.CreateTopic("small", 3, map[string]string{"max.message.bytes": "1000"}))
	var dead localrun.List[string]
	config.Topic, config.DeadLetter, config.Key = "small", dead.DeadLetter, func(s string) []byte { return []byte(s[:1]) }
	config.Options = append(config.Options, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(4000))

	var all, bad []string
	want, got := map[byte][]string{}, map[byte][]string{}
	for n := range 200 {
		text := fmt.Sprint(random.IntN(7), " ", n)
		if random.IntN(25) == 0 {
			text += strings.Repeat(".", 1000+random.IntN(4000))
			bad = append(bad, text)
		} else {
			want[text[0]] = append(want[text[0]], text)
		}
		all = append(all, text)
	}
	requests := []kmsg.Key{kmsg.Produce, kmsg.InitProducerID, kmsg.OffsetFetch, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn}
	faults := []*kerr.Error{kerr.UnknownServerError, kerr.RequestTimedOut, kerr.InvalidProducerEpoch, kerr.ConcurrentTransactions}
	for range 6 {
		spared := random.IntN(3)
		k.Cluster.Fault(kfake.Fault{
			Keys: []kmsg.Key{requests[random.IntN(len(requests))]}, Err: faults[random.IntN(len(faults))],
			When: func(kmsg.Request) bool { spared--; return spared < 0 },
		})
	}
	release(t, config, "w", 1, all[:random.IntN(len(all))]...)
	release(t, config, "w", 1, all...)

	for _, text := range values(k.Committed("small")) {
		got[text[0]] = append(got[text[0]], text)
	}
	assert.Equal(t, want, got)
	assert.Equal(t, slices.Sorted(slices.Values(bad)), slices.Compact(slices.Sorted(slices.Values(dead.Values()))))
}

func TestRecordsWaitForTheirTopicAlsoWhenItIsMadeAnew(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		k, config := startInMemory(t)
		config.Topic = "later"
		w := connectors.Write(t, kafkasink.New(config))
		w.Send("a", "b")
		w.AwaitLog("UNKNOWN_TOPIC")
		require.NoError(t, k.Cluster.CreateTopic("later", 1, nil))
		localrun.Eventually(t, "they were produced", func() bool { return len(k.Committed("later")) == 2 })

		require.NoError(t, k.Cluster.DeleteTopic("later"))
		w.Send("c")
		localrun.Eventually(t, "it waits again", func() bool { return len(w.Logged(connectors.OutageBegins)) == 2 })
		require.NoError(t, k.Cluster.CreateTopic("later", 1, nil))
		localrun.Eventually(t, "it was produced", func() bool { return len(k.Committed("later")) == 1 })

		require.NoError(t, k.Cluster.DeleteTopic("later")) // and this time the sink sees no gap
		require.NoError(t, k.Cluster.CreateTopic("later", 1, nil))
		require.NoError(t, w.End("d"))
		assert.Equal(t, []string{"d"}, values(k.Committed("later")))
	})
}

func TestThePrefixFitsAnACL(t *testing.T) {
	allow := func(kind kmsg.ACLResourceType, name string, operation kmsg.ACLOperation) kfake.ACL {
		return kfake.ACL{Resource: kind, Name: name, Pattern: kmsg.ACLResourcePatternTypePrefixed, Operation: operation, Allow: true}
	}
	k, config := start(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.User("PLAIN", "u", "p",
		allow(kmsg.ACLResourceTypeTopic, "out", kmsg.ACLOperationWrite), allow(kmsg.ACLResourceTypeTopic, "out", kmsg.ACLOperationRead),
		allow(kmsg.ACLResourceTypeTransactionalId, "shop.", kmsg.ACLOperationWrite), allow(kmsg.ACLResourceTypeGroup, "shop.", kmsg.ACLOperationRead)))
	config.Options = append(config.Options, kgo.SASL(plain.Auth{User: "u", Pass: "p"}.AsMechanism()))
	config.TransactionPrefix = "shop."
	release(t, config, "w", 1, "a")
	assert.EqualValues(t, 2, k.Cluster.PartitionInfo("out", 0).LastStableOffset, "a record and its marker")
}

func TestOptionsThatRuleOutTransactionsAreRefused(t *testing.T) {
	_, config := start(t)
	for want, option := range map[string]kgo.Opt{
		"set TransactionPrefix instead": kgo.TransactionalID("mine"),
		"idempotent":                    kgo.DisableIdempotentWrite(),
	} {
		config.Options = []kgo.Opt{option}
		assert.ErrorContains(t, connectors.Write(t, kafkasink.New(config)).End(), want)
	}
}

func TestAMissingClientCertificateIsRefused(t *testing.T) {
	serverTLS, clientTLS := connectors.TLS()
	serverTLS.ClientAuth = tls.RequireAnyClientCert
	serverTLS.MaxVersion = tls.VersionTLS12 // in which the alert is sure to be read, as part of the handshake
	_, config := start(t, kfake.TLS(serverTLS))
	config.Options = []kgo.Opt{kgo.DialTLSConfig(clientTLS)}
	assert.ErrorContains(t, connectors.Write(t, kafkasink.New(config)).End(), "remote error: tls")
}

func TestTLSAndAuthentication(t *testing.T) {
	serverTLS, clientTLS := connectors.TLS()
	k, config := start(t, kfake.TLS(serverTLS), kfake.EnableSASL(), kfake.Superuser("PLAIN", "u", "p"))
	config.Options = []kgo.Opt{kgo.DialTLSConfig(clientTLS), kgo.SASL(plain.Auth{User: "u", Pass: "p"}.AsMechanism())}
	require.NoError(t, connectors.Write(t, kafkasink.New(config)).End("a"))
	assert.EqualValues(t, 2, k.Cluster.PartitionInfo("out", 0).LastStableOffset, "a record and its marker")
	// kfake hangs up on a wrong password, where a broker sends this.
	k.Cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		k.Cluster.KeepControl()
		return &kmsg.SASLAuthenticateResponse{Version: request.GetVersion(), ErrorCode: kerr.SaslAuthenticationFailed.Code}, nil, true
	})
	assert.ErrorContains(t, connectors.Write(t, kafkasink.New(config)).End(), "SASL")
	config.Options[0] = kgo.DialTLS()
	assert.ErrorContains(t, connectors.Write(t, kafkasink.New(config)).End(), "certificate")
}

func TestTheOldestProtocolWillDo(t *testing.T) {
	k, config := start(t, kfake.MaxVersions(kversion.V2_5_0()))
	release(t, config, "w", 1, "a")
	release(t, config, "w", 1, "a", "b")
	assert.Equal(t, []string{"a", "b"}, values(k.Committed("out")))
}
