package deadline_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/deadline"
)

func TestWarningFromHints(t *testing.T) {
	assert.Empty(t, newRig(t, figure4(deadline.Forking, 49*ms)).Warnings())
	assert.Empty(t, newRig(t, figure4(deadline.Forking, 0)).Warnings())
	assert.Equal(t, []deadline.Warning{{
		Spout: "spout", Deadline: 48 * ms, Delay: 49 * ms, Path: []string{"spout", "b13", "b12", "b11", "b8", "b4", "b1"},
	}}, newRig(t, figure4(deadline.Forking, 48*ms)).Warnings())
}

func TestNoWarningFromUnknownLengths(t *testing.T) {
	assert.Empty(t, newRig(t, chain(time.Microsecond, 0, 0)).Warnings())
	assert.Empty(t, newRig(t, chain(10*ms, 9*ms, 0)).Warnings())
}

func TestNoWarningFromOneOutlier(t *testing.T) {
	r := newRig(t, chain(100*ms, 0))
	elapsed := time.Second
	r.run(2*time.Second, func() {
		assert.Empty(t, r.Warnings())
		r.took(1, 1, elapsed)
		r.crossed(0, 1, elapsed)
		elapsed = ms
	})
}

func TestWarningFromMeasurementsComesAndGoes(t *testing.T) {
	r := newRig(t, chain(100*ms, ms))
	r.run(time.Second, func() {
		r.crossed(0, 1, 30*ms)
		r.took(1, 1, 80*ms)
	})
	require.Len(t, r.Warnings(), 1)
	assert.Equal(t, 110*ms, r.Warnings()[0].Delay)
	r.run(time.Second, func() { r.took(1, 1, 60*ms) })
	assert.Empty(t, r.Warnings())
}

func TestAnElasticBoltNeedOnlyReachTheGuarantee(t *testing.T) {
	for guarantee, warnings := range map[float64]int{0.5: 0, 0.6: 1} {
		c := chain(100*ms, 0)
		c.Sources[0].Guarantee = guarantee
		r := newRig(t, c)
		r.run(time.Second, func() { r.saw(1, elastic(200*ms, 100*ms)) })
		assert.Len(t, r.Warnings(), warnings, "guarantee %v", guarantee)
	}
}

func TestWarningsGoByTheDeadlinesThatRootsHave(t *testing.T) {
	r := newRig(t, chain(10*ms, 30*ms))
	had := func(limits ...time.Duration) []deadline.Warning {
		for i := range 200 {
			r.next.Limits = append(r.next.Limits, deadline.Limit{Within: limits[i%len(limits)]}, deadline.Limit{Node: 99, Within: 1})
		}
		r.ask()
		return r.Warnings()
	}
	require.Len(t, r.Warnings(), 1, "until a root has been seen, the source's deadline counts")
	assert.Empty(t, had(time.Second, 0))
	assert.Empty(t, had(append(slices.Repeat([]time.Duration{time.Second}, 19), ms)...))
	assert.Contains(t, had(time.Second, 20*ms)[0].String(), "some roots of")
	assert.Regexp(t, `^the roots of .* have 19.9ms but need 30ms`, had(20*ms - 1234)[0].String())
}

func TestWarningRoundsItsDelayUp(t *testing.T) {
	assert.Contains(t, deadline.Warning{Deadline: 50 * ms, Delay: 50*ms + 1}.String(), "have 50ms but need 50.1ms,")
}
