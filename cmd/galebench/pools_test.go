package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/topology"
)

func TestEachTenantOffersTheStatedLoad(t *testing.T) {
	tenants := newTenants(1, 3, 10*time.Millisecond)
	require.Len(t, tenants, 9)
	for _, tenant := range tenants {
		assert.InEpsilon(t, 0.8*calmSlots+0.2*burstSlots, float64(len(tenant.due))*tenant.call.Seconds()/30, 0.01)
	}
	assert.NotEqual(t, tenants[0].due, tenants[1].due)
}

func TestTheSearchFindsTheFewest(t *testing.T) {
	for width := 1; width <= 5; width++ {
		for want := 12; want <= 36; want++ {
			got, err := fewest(12, 35, width, func(n int) (bool, error) { return n >= want, nil })
			if want == 36 {
				assert.ErrorContains(t, err, "35 slots were not enough")
			} else {
				assert.Equal(t, want, got)
			}
		}
	}
}

func TestATrialPassesOnlyOnTarget(t *testing.T) {
	for target, want := range map[time.Duration]bool{time.Minute: true, 20 * time.Millisecond: false} {
		got, err := meetTargets(t.Context(), 1, topology.EDF, []tenant{{name: "a", target: target, call: 5 * time.Millisecond, due: make([]time.Duration, 20)}})
		require.NoError(t, err)
		assert.Equal(t, want, got, target)
	}
}
