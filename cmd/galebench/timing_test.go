package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func TestTiming(t *testing.T) {
	r := measured[timingResult](t, "timing --tuples 300 --rate 200 --length 100ms", "throughput_ratio", "p50_ratio", "p99_ratio")
	var want uint64
	for _, items := range []int{300, 20} {
		for seq := range items {
			want += churn(uint64(seq), 3)
		}
	}
	assert.Equal(t, want, r.Leased.Digest)
	assert.Equal(t, want, r.PerTuple.Digest)
	assert.GreaterOrEqual(t, r.PerTuple.Messages, 9.0, "a TTuple, and a request and a reply for each of four pairs")
	assert.Contains(t, r.text(), whole(r.PerTuple.PerSecond))
}

func TestAChainRefusesWrongAndRepeatedItems(t *testing.T) {
	for want, second := range map[string]item{"item 1 has the value": {Seq: 1, Value: 2}, "item 0 came twice": newItem(0)} {
		_, err := run(t.Context(), func(b *topology.Builder) {
			chain{steps: 5, tasks: 1, arrived: func(item) {}}.add(b, topology.AddSpout(b, "items", spout.Values(newItem(0), second)))
		})
		assert.ErrorContains(t, err, want)
	}
}
