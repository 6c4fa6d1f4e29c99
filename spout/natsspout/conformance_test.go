package natsspout_test

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	conformance "github.com/gale-stream/gale/connector/connectortest"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/natsspout"
)

type source = conformance.Source[natsspout.Message, int]

func itself(n int) int { return n }

func TestJetStreamConforms(t *testing.T) {
	t.Parallel()
	for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.WorkQueuePolicy} {
		t.Run(retention.String(), func(t *testing.T) {
			t.Parallel()
			conformance.TestSpout(t, func(t *testing.T) source {
				r := withStream(t, connectors.StartNATS(t, server.Options{}), jetstream.StreamConfig{Retention: retention})
				return source{
					New: func(deadLetter func(natsspout.Message, error)) spout.Spout[int] {
						config := r.config
						config.DeadLetter = deadLetter
						return natsspout.JetStream(config)()
					},
					Append:    func(numbers []int) { r.publish(numbers[0], numbers[0]+len(numbers)) },
					AppendBad: func() { r.send("n.any", "{") },
					Number:    itself, Cut: r.Cut, Mend: r.Mend,
				}
			})
		})
	}
}

func TestCoreConforms(t *testing.T) {
	t.Parallel()
	conformance.TestSpout(t, func(t *testing.T) source {
		n := connectors.StartNATS(t, server.Options{})
		return source{
			New: func(deadLetter func(natsspout.Message, error)) spout.Spout[int] {
				return natsspout.Core(natsspout.CoreConfig[int]{URL: n.URL, Subject: "n.any", DeadLetter: deadLetter})()
			},
			Append:       func(numbers []int) { broadcast(t, n, numbers[0], numbers[0]+len(numbers)) },
			AppendBad:    func() { require.NoError(t, n.Conn.Publish("n.any", []byte("{"))) },
			AwaitReaders: func(tasks int) { n.AwaitSubscribers("n.any", tasks) },
			Number:       itself, Mend: n.Mend,
			Cut: func() {
				n.Cut()
				n.AwaitSubscribers("n.any", 0)
			},
		}
	})
}
