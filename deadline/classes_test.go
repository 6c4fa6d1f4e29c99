package deadline_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/forking"
)

func TestALeaseHasTheLengthOfItsAskersClass(t *testing.T) {
	const ms = time.Millisecond
	b, err := deadline.NewBolt(deadline.Config{
		Rule: deadline.Forking, Sources: []deadline.Source{{Deadline: 100 * ms}},
		Graph: forking.Graph{
			Nodes: []forking.Node{{Passive: true}, {}, {Length: 6 * ms}},
			Edges: []forking.Edge{{From: 0, To: 1}, {From: 1, To: 2}},
		},
	})
	require.NoError(t, err)
	for class, length := range map[string]time.Duration{"quick": 2 * ms, "slow": 6 * ms} {
		samples := slices.Repeat([]deadline.Sample{{Elapsed: length, Level: 1}}, 10)
		b.Answer(0, deadline.TTupleRequest{Class: class, Measurements: []deadline.Measurement{{Node: 1, Samples: samples}}})
	}
	on := func(class string) deadline.ReverseTTuple { return b.Answer(0, deadline.TTupleRequest{Class: class}) }

	quick, slow := on("quick").Leases[1], on("slow").Leases[1]
	assert.Equal(t, []time.Duration{2 * ms, 8 * ms, 25 * ms}, []time.Duration{quick.Length, quick.Delay, quick.Usual})
	assert.Equal(t, []time.Duration{6 * ms, 12 * ms, 50 * ms}, []time.Duration{slow.Length, slow.Delay, slow.Usual})
	assert.Equal(t, 25*ms, quick.Budget(100*ms, 0, true))
	assert.Equal(t, b.Leases(), on("new").Leases, "a class that has not been measured")
	assert.Equal(t, b.Leases(), on("").Leases)
	assert.Equal(t, []deadline.ClassLengths{{Node: 1, Lengths: map[string]time.Duration{"quick": 2 * ms, "slow": 6 * ms}}}, on("quick").ByClass)
}
