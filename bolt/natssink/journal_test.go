package natssink_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt/natssink"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
)

// shortWindow is the shortest duplicate window that the server allows.
const shortWindow = 100 * time.Millisecond

func forgetful(t *testing.T, config jetstream.StreamConfig) (*connectors.NATS, jetstream.Stream) {
	t.Parallel()
	n := connectors.StartNATS(t, server.Options{})
	config.Duplicates = shortWindow
	return n, createStream(t, n, config)
}

// awaitForgetting returns once the stream no longer knows the ids of what it has stored so far. It leaves no message.
func awaitForgetting(t *testing.T, n *connectors.NATS, stream jetstream.Stream) {
	t.Helper()
	id, taken := nats.NewInbox(), 0
	localrun.Eventually(t, "the duplicate window was over", func() bool {
		ack, err := n.JetStream.Publish(t.Context(), "out.probe", nil, jetstream.WithMsgID(id))
		require.NoError(t, err)
		if !ack.Duplicate {
			taken++
			require.NoError(t, stream.DeleteMsg(t.Context(), ack.Sequence))
		}
		return taken == 2
	})
}

func TestAnOutageLongerThanTheDuplicateWindowRepeatsNothing(t *testing.T) {
	n, stream := forgetful(t, jetstream.StreamConfig{})
	held, release := n.HoldRequest("\r\n1200\r\n")
	w := connectors.Write(t, natssink.JetStream(natssink.Config[int]{URL: n.URL, Subject: "out"}))
	w.Send(count(0, 1500)...)
	<-held
	n.Deafen() // so the server stores what the sink never hears of
	release()
	stored(t, n, 1201)
	n.Cut()
	awaitForgetting(t, n, stream)
	n.Mend()
	require.NoError(t, w.End())
	assert.Equal(t, count(0, 1500), decoded[int](t, stored(t, n, 0)))
}

// The entry is never changed: it stands for what users' servers hold.
func TestAnEpochThatACrashLeftHalfWrittenIsCompleted(t *testing.T) {
	n, stream := forgetful(t, jetstream.StreamConfig{})
	sink := natssink.JetStream(natssink.Config[int]{URL: n.URL, Subject: "out", Tokens: func(n int) []string { return []string{strconv.Itoa(n)} }})
	require.NoError(t, connectors.Release(t, sink, "w", 1, 0, 1))
	entry := fmt.Sprintf(`{"epoch":2,"marks":[{"stream":"out","created":%q,"subject":"out.>","through":2}]}`, stream.CachedInfo().Created.Format(time.RFC3339Nano))
	_, err := n.JetStream.Publish(t.Context(), "_gale.epochs.v1.w", []byte(entry))
	require.NoError(t, err)
	for id, data := range map[string]string{"w/2/0": "2", "w/2/2": "4", "other/2/1": "-1"} {
		_, err := n.JetStream.Publish(t.Context(), "out."+data, []byte(data), jetstream.WithMsgID(id))
		require.NoError(t, err)
	}
	awaitForgetting(t, n, stream)
	require.NoError(t, connectors.Release(t, sink, "w", 1, 0, 1))
	require.NoError(t, connectors.Release(t, sink, "w", 2, 2, 3, 4, 5))
	assert.ElementsMatch(t, count(-1, 6), decoded[int](t, stored(t, n, 0)))
}

func TestAWrittenEpochIsNotRepeatedOnceItHasBeenConsumed(t *testing.T) {
	n, stream := forgetful(t, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	sink := natssink.JetStream(natssink.Config[int]{URL: n.URL, Subject: "out"})
	require.NoError(t, connectors.Release(t, sink, "w", 1, 0, 1))
	require.NoError(t, stream.Purge(t.Context()))
	awaitForgetting(t, n, stream)
	require.NoError(t, connectors.Release(t, sink, "w", 1, 0, 1))
	require.NoError(t, connectors.Release(t, sink, "w", 2, 2))
	assert.Equal(t, []int{2}, decoded[int](t, stored(t, n, 0)))
}

func TestTheSinkGoesOnWhenItsStreamsAreMadeAnew(t *testing.T) {
	n, _ := forgetful(t, jetstream.StreamConfig{})
	w := connectors.Write(t, natssink.JetStream(natssink.Config[int]{URL: n.URL, Subject: "out"}))
	w.Send(1)
	stored(t, n, 1)
	localrun.Eventually(t, "the epoch was done", func() bool { return w.Report() != nil && w.Report().Released == 1 })
	require.NoError(t, n.JetStream.DeleteStream(t.Context(), "GALE_EPOCHS_V1"))
	require.NoError(t, n.JetStream.DeleteStream(t.Context(), "out"))
	createStream(t, n, jetstream.StreamConfig{})
	require.NoError(t, w.End(2, 3))
	assert.Subset(t, decoded[int](t, stored(t, n, 0)), []int{2, 3})
}

func TestASinkThatMayOnlyPublish(t *testing.T) {
	n := start(t, server.Options{Users: []*server.User{
		{Username: "admin", Password: "p"},
		{Username: "u", Password: "p", Permissions: &server.Permissions{Publish: &server.SubjectPermission{Allow: []string{"out"}}}},
	}}, nats.UserInfo("admin", "p"))
	sink := natssink.JetStream(natssink.Config[int]{URL: n.URL, Options: []nats.Option{nats.UserInfo("u", "p")}, Subject: "out", PublishOnly: true})
	for range 2 {
		require.NoError(t, connectors.Release(t, sink, "w", 1, 0, 1))
	}
	assert.Equal(t, []int{0, 1}, decoded[int](t, stored(t, n, 0)))
}

func TestAnEpochThatComesAgainHasItsDeadLettersAgain(t *testing.T) {
	n, stream := forgetful(t, jetstream.StreamConfig{})
	sink := natssink.JetStream(natssink.Config[string]{URL: n.URL, Subject: "out"})
	for range 2 {
		require.ErrorContains(t, connectors.Release(t, sink, "w", 1, "a", strings.Repeat("b", 5000)), "can never be written")
		awaitForgetting(t, n, stream)
	}
	assert.Equal(t, []string{"a"}, decoded[string](t, stored(t, n, 0)))
}
