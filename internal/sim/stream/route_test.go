package stream

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAShuffleWeighsTheSpeedOfEachClass(t *testing.T) {
	// Each worker has a task of the bolt, so the spout is beside the slow one in one of the two runs.
	const mixed = `workers: 2
placement: round-robin
supervisors: [{name: a, class: a, slots: 1}, {name: b, class: b, slots: 1}]
components:
- {name: in, kind: spout, live: true, arrivals: {rate: 10, variation: 0}}
- {name: work, parallelism: 2, inputs: [{from: in}], cost: {mean: 10ms}, speeds: {FAST: 5}}`
	for _, class := range []string{"a", "b"} {
		assert.InDelta(t, 2, simulate(t, mixed, "FAST", class).MeanLatency, 1e-6, class)
	}
}
