package natssink_test

import (
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/natssink"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func TestMain(m *testing.M) { os.Exit(connectors.Overlap(m)) }

var count = localrun.Count

func createStream(t *testing.T, n *connectors.NATS, config jetstream.StreamConfig) jetstream.Stream {
	config.Name, config.Subjects, config.MaxMsgSize = "out", []string{"out", "out.>"}, 4096
	stream, err := n.JetStream.CreateStream(t.Context(), config)
	require.NoError(t, err)
	return stream
}

func start(t *testing.T, options server.Options, client ...nats.Option) *connectors.NATS {
	t.Parallel()
	n := connectors.StartNATS(t, options, client...)
	createStream(t, n, jetstream.StreamConfig{})
	return n
}

// stored returns the stream's messages, once there are at least some number.
func stored(t *testing.T, n *connectors.NATS, least int) (messages []*jetstream.RawStreamMsg) {
	t.Helper()
	var stream jetstream.Stream
	localrun.Eventually(t, "the messages were stored", func() bool {
		var err error
		stream, err = n.JetStream.Stream(t.Context(), "out")
		return err == nil && stream.CachedInfo().State.Msgs >= uint64(least)
	})
	next := uint64(1)
	for range stream.CachedInfo().State.Msgs {
		m, err := stream.GetMsg(t.Context(), next, jetstream.WithGetMsgSubject(">"))
		require.NoError(t, err)
		messages, next = append(messages, m), m.Sequence+1
	}
	return messages
}

func decoded[T any](t *testing.T, messages []*jetstream.RawStreamMsg) []T {
	values := make([]T, len(messages))
	for i, m := range messages {
		require.NoError(t, json.Unmarshal(m.Data, &values[i]))
	}
	return values
}

func eitherSink[T any](t *testing.T, test func(*testing.T, func(natssink.Config[T]) func() bolt.Sink[T])) {
	t.Parallel()
	t.Run("core", func(t *testing.T) { test(t, natssink.Core[T]) })
	t.Run("JetStream", func(t *testing.T) { test(t, natssink.JetStream[T]) })
}

func TestMessagesHaveASubjectAndALevel(t *testing.T) {
	eitherSink(t, func(t *testing.T, sink func(natssink.Config[string]) func() bolt.Sink[string]) {
		serverTLS, clientTLS := connectors.TLS()
		options := []nats.Option{nats.Secure(clientTLS), nats.Token("secret")}
		n := start(t, server.Options{TLSConfig: serverTLS, Authorization: "secret"}, options...)
		config := natssink.Config[string]{URL: n.URL, Options: options, Subject: "out", Tokens: func(s string) []string { return []string{s} }}
		words := []string{"plain", "St. Mary's", "*", ""}
		require.NoError(t, connectors.Write(t, sink(config)).End(words...))
		messages := stored(t, n, len(words))
		assert.Equal(t, words, decoded[string](t, messages))
		for i, want := range []string{"out.plain", "out.St%2E%20Mary's", "out.%2A", "out.%"} {
			assert.Equal(t, want, messages[i].Subject)
			assert.Equal(t, "1", messages[i].Header.Get("Gale-Level"))
		}

		config.Options = options[:1]
		assert.ErrorContains(t, connectors.Write(t, sink(config)).End(), "Authorization Violation")
		config.Subject = "out.*"
		assert.ErrorContains(t, connectors.Write(t, sink(config)).End(), "no spaces or wildcards")
	})
}

func TestWhatCanNeverBePublishedGoesToDeadLetters(t *testing.T) {
	eitherSink(t, func(t *testing.T, sink func(natssink.Config[string]) func() bolt.Sink[string]) {
		login := nats.UserInfo("u", "p")
		n := start(t, server.Options{MaxPayload: 2000, Users: []*server.User{{
			Username: "u", Password: "p", Permissions: &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{"out.x", "out.Y"}}},
		}}}, login)
		var dead localrun.List[string]
		bad := []string{"x", "Y", strings.Repeat("a", 2001), "long"}
		require.NoError(t, connectors.Write(t, sink(natssink.Config[string]{
			URL: n.URL, Options: []nats.Option{login}, Subject: "out", DeadLetter: dead.DeadLetter,
			Tokens: func(s string) []string {
				if s == "long" {
					return []string{strings.Repeat(s, 2000)}
				}
				return []string{s[:1]}
			},
		})).End(slices.Concat([]string{"first"}, bad, []string{"last"})...))
		assert.ElementsMatch(t, bad, dead.Values())
		assert.Equal(t, []string{"first", "last"}, decoded[string](t, stored(t, n, 2)))
	})
}

func TestAMessageTooLargeForTheStreamIsAnErrorAfterTheRest(t *testing.T) {
	n := start(t, server.Options{})
	sink := natssink.JetStream(natssink.Config[string]{URL: n.URL, Subject: "out"})
	assert.ErrorContains(t, connectors.Write(t, sink).End("a", strings.Repeat("b", 5000), "c"), "message size exceeds maximum")
	assert.Equal(t, []string{"a", "c"}, decoded[string](t, stored(t, n, 0)))
}

func TestARestartOfTheServerCostsNoData(t *testing.T) {
	eitherSink(t, func(t *testing.T, sink func(natssink.Config[int]) func() bolt.Sink[int]) {
		n := start(t, server.Options{})
		w := connectors.Write(t, sink(natssink.Config[int]{URL: n.URL, Subject: "out"}))
		w.Send(count(0, 100)...)
		stored(t, n, 100)
		n.Stop()
		w.Send(count(100, 1500)...)
		n.AwaitRetries(t)
		n.Start()
		require.NoError(t, w.End(1500))
		got := decoded[int](t, stored(t, n, 1501))
		assert.Equal(t, count(100, 1501), got[len(got)-1401:])
		assert.Equal(t, count(0, 100), got[:100])
		assert.Len(t, w.Logged(connectors.OutageBegins), 1)
	})
}

func TestJetStreamStoresEachTupleOnce(t *testing.T) {
	n := start(t, server.Options{})
	sink := natssink.JetStream(natssink.Config[int]{URL: n.URL, Subject: "out"})
	happened := n.LoseReplyTo("\r\n1000\r\n")
	require.NoError(t, connectors.Release(t, sink, "w", 1, count(0, 1500)...))
	assert.True(t, happened())
	require.NoError(t, connectors.Release(t, sink, "w", 1, count(0, 1500)...))
	require.NoError(t, connectors.Release(t, sink, "w", 2, 1500))
	assert.Equal(t, count(0, 1501), decoded[int](t, stored(t, n, 0)))
}

func TestJetStreamWaitsForItsStream(t *testing.T) {
	t.Parallel()
	n := connectors.StartNATS(t, server.Options{})
	w := connectors.Write(t, natssink.JetStream(natssink.Config[int]{URL: n.URL, Subject: "out"}))
	w.Send(1, 2)
	w.AwaitLog("no stream captures the subject")
	createStream(t, n, jetstream.StreamConfig{})
	require.NoError(t, w.End(3))
	assert.ElementsMatch(t, []int{1, 2, 3}, decoded[int](t, stored(t, n, 0)))
}

func TestAPlainCoreSinkDoesNotWaitForTheEpochsEnd(t *testing.T) {
	n := start(t, server.Options{})
	feed := make(chan int, 1)
	feed <- 7
	connectors.Start(t, func(b *topology.Builder) {
		b.Set(topology.EpochLength(time.Hour))
		topology.AddSink(b, "it", topology.AddSpout(b, "feed", spout.Chan(feed)).Global(), natssink.Core(natssink.Config[int]{
			URL: n.URL, Subject: "out", Encode: func(n int) ([]byte, error) { return []byte("#" + strconv.Itoa(n)), nil },
		}))
	})
	assert.Equal(t, "#7", string(stored(t, n, 1)[0].Data))
}
