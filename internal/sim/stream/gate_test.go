package stream

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const gathering = `
duration: 10s
slots: 4
components:
  - {name: in, kind: spout, live: true, deadline: 50ms, guarantee: 0.5, arrivals: {rate: 5}}
  - {name: all, kind: gather, at_least: 1, inputs: [{from: in}], returns: [{from: quick}, {from: slow}]}
  - {name: quick, cost: {mean: 2ms}, waits: 64, inputs: [{from: all, branch: 0}]}
  - {name: slow, cost: {mean: 80ms}, waits: 64, inputs: [{from: all, branch: 1}]}
`

func TestGathers(t *testing.T) {
	r := simulate(t, gathering, "live: true, ", "")
	assert.Equal(t, r.Outcomes.Emitted, r.Outcomes.Partial)
	assert.InDelta(t, 45, r.MeanLatency, 0.5)

	r = simulate(t, gathering, "80ms", "30ms")
	assert.Equal(t, r.Outcomes.Emitted, r.Outcomes.Complete)

	r = simulate(t, gathering, "at_least: 1", "at_least: 2")
	assert.Equal(t, r.Outcomes.Emitted, r.Components[3].Misses.Expired)

	// Of four items that each fail half the time, at least two answer in 11 cases of 16.
	r = simulate(t, gathering, ", {from: slow}]", "], items: 4", "2ms}", "2ms}, fails: 0.5", "rate: 5", "rate: 200", "  - {name: slow", "#")
	assert.InDelta(t, 5.0/16, float64(r.Outcomes.Failed)/float64(r.Outcomes.Emitted), 0.04)
}
