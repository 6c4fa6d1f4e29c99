package natssink_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/natssink"
	conformance "github.com/gale-stream/gale/connector/connectortest"
	"github.com/gale-stream/gale/internal/testing/connectors"
)

func destination(t *testing.T, sink func(natssink.Config[string]) func() bolt.Sink[string]) (*connectors.NATS, conformance.Destination[string]) {
	n := connectors.StartNATS(t, server.Options{MaxPayload: 8000})
	return n, conformance.Destination[string]{
		New: func(deadLetter func(string, error) error) bolt.Sink[string] {
			return sink(natssink.Config[string]{
				URL: n.URL, Subject: "out", DeadLetter: deadLetter,
				Encode: func(s string) ([]byte, error) { return []byte(s), nil },
			})()
		},
		Tuple: strconv.Itoa, Bad: []string{strings.Repeat("a", 9000)}, Cut: n.Cut, Mend: n.Mend,
	}
}

func TestJetStreamConforms(t *testing.T) {
	t.Parallel()
	conformance.TestSink(t, func(t *testing.T) conformance.Destination[string] {
		n, d := destination(t, natssink.JetStream[string])
		createStream(t, n, jetstream.StreamConfig{Duplicates: shortWindow})
		d.Bad = append(d.Bad, strings.Repeat("b", 5000)) // which only the stream refuses
		d.Read = func() []int { return decoded[int](t, stored(t, n, 0)) }
		return d
	})
}

func TestCoreConforms(t *testing.T) {
	t.Parallel()
	conformance.TestSink(t, func(t *testing.T) conformance.Destination[string] {
		n, d := destination(t, natssink.Core[string])
		heard := make(chan *nats.Msg, 4096)
		_, err := n.Conn.ChanSubscribe("out", heard)
		require.NoError(t, err)
		require.NoError(t, n.Conn.Flush())
		d.Repeats = true
		d.Read = func() (numbers []int) {
			require.NoError(t, n.Conn.Flush()) // after which all that the server had is here
			for len(heard) > 0 {
				number, err := strconv.Atoi(string((<-heard).Data))
				require.NoError(t, err)
				numbers = append(numbers, number)
			}
			return numbers
		}
		return d
	})
}
