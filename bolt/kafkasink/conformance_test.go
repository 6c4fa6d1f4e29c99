package kafkasink_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/kafkasink"
	conformance "github.com/gale-stream/gale/connector/connectortest"
	"github.com/gale-stream/gale/internal/testing/connectors"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.TestSink(t, func(t *testing.T) conformance.Destination[string] {
		k, config := sinkTo(connectors.StartKafka(t, kfake.SeedTopics(1, "out")))
		return conformance.Destination[string]{
			New: func(deadLetter func(string, error) error) bolt.Sink[string] {
				c := config
				c.DeadLetter = deadLetter
				return kafkasink.New(c)()
			},
			Tuple: strconv.Itoa,
			Read: func() (numbers []int) {
				for _, text := range values(k.Committed("out")) {
					n, err := strconv.Atoi(text)
					require.NoError(t, err)
					numbers = append(numbers, n)
				}
				return numbers
			},
			Bad: []string{strings.Repeat("x", 2<<20)},
			Cut: k.Cut, Mend: k.Mend,
		}
	})
}
