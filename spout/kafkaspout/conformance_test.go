package kafkaspout_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	conformance "github.com/gale-stream/gale/connector/connectortest"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/kafkaspout"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.TestSpout(t, func(t *testing.T) conformance.Source[*kgo.Record, int] {
		r := rigOn(t, connectors.StartKafka, 3)
		return conformance.Source[*kgo.Record, int]{
			New: func(deadLetter func(*kgo.Record, error)) spout.Spout[int] {
				c := r.config
				c.DeadLetter = deadLetter
				return kafkaspout.New(c)()
			},
			Append: func(numbers []int) {
				var records []*kgo.Record
				for _, n := range numbers {
					records = append(records, record(int32(n%3), n))
				}
				r.send(records...)
			},
			Number:    func(n int) int { return n },
			AppendBad: func() { r.send(kgo.StringRecord("{")) },
			Cut:       r.Cut, Mend: r.Mend,
		}
	})
}
