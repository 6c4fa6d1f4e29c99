package deadline_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/forking"
)

func TestFloorCountsAnElasticBoltUpToTheGuarantee(t *testing.T) {
	r := newRig(t, chain(time.Second, 50*ms, 50*ms, 50*ms))
	assert.Zero(t, r.leases[0].Floor)
	r.run(time.Second, func() {
		r.took(1, 4, 10*ms)
		r.crossed(1, 4, 2*ms)
		r.saw(2, elastic(30*ms, time.Second))
	})
	assert.Equal(t, 12*ms+30*ms*95/100, r.leases[1].Floor)
	assert.Equal(t, 30*ms*95/100, r.leases[2].Floor)
}

func TestAStallAtTheStartSetsNoFloor(t *testing.T) {
	r := newRig(t, chain(100*ms, 0))
	r.run(2*period, func() { r.took(1, 32, time.Second) })
	assert.Zero(t, r.leases[1].Floor)
}

func TestAFloorCannotLockTuplesOut(t *testing.T) {
	r := newRig(t, chain(100*ms, 0))
	slow := func() { r.took(1, 32, 200*ms) }
	r.run(2*time.Second, slow)
	assert.Equal(t, 200*ms, r.leases[1].Floor)
	r.run(period, func() { r.took(1, 1, 198*ms) })
	assert.Equal(t, 198*ms, r.leases[1].Floor, "one probe lowers it")
	r.run(time.Second+period, func() {})
	assert.Zero(t, r.leases[1].Floor, "with no probe, it lapses")
}

func TestFloorOfARootThatMaySkipBolts(t *testing.T) {
	floor := func(routers []int, silent bool) time.Duration {
		c := chain(time.Second, 0, 0, 0)
		c.Graph.Nodes[1].Fork, c.Graph.Edges[2].From, c.Routers = forking.Concurrent, 1, routers
		r := newRig(t, c)
		r.run(time.Second, func() {
			r.took(1, 8, ms)
			r.saw(1, deadline.Sample{Elapsed: ms, Level: 1, Silent: silent})
			r.took(2, 8, 5*ms)
			r.took(3, 8, 50*ms)
		})
		assert.Equal(t, 51*ms, r.leases[0].Delay, "budgets allow for the slowest")
		return r.leases[0].Floor
	}
	assert.Equal(t, 51*ms, floor(nil, false))
	assert.Equal(t, 6*ms, floor([]int{1}, false), "a router")
	assert.Equal(t, ms, floor(nil, true), "a filter")
}
