package timing_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/wire"
)

func millis(n time.Duration) deadline.Instant { return deadline.Instant(n * time.Millisecond) }

func TestAGatherLeavesTimeForWhatFollows(t *testing.T) {
	const ms = time.Millisecond
	live := wire.Terms{Deadline: millis(105), Hard: true}
	for name, c := range map[string]struct {
		terms       wire.Terms
		gate, merge deadline.Lease
		want        deadline.Instant
	}{
		"nothing":                  {terms: live, want: millis(100)},
		"a long deadline":          {terms: wire.Terms{Deadline: millis(1000)}, want: millis(980)},
		"a short deadline":         {terms: wire.Terms{Deadline: millis(4)}, want: millis(3)},
		"a rigid bolt":             {live, deadline.Lease{Delay: 30 * ms}, deadline.Lease{Delay: 20 * ms, Reserve: 20 * ms}, millis(70)},
		"a short elastic bolt":     {live, deadline.Lease{Delay: 20 * ms}, deadline.Lease{Delay: 10 * ms}, millis(85)},
		"a long one, by its share": {live, deadline.Lease{Delay: 400 * ms}, deadline.Lease{Delay: 300 * ms}, millis(25)},
		"more than there is":       {live, deadline.Lease{Delay: 300 * ms}, deadline.Lease{Delay: 200 * ms, Reserve: 200 * ms}, 0},
		"an outer gather":          {terms: wire.Terms{Deadline: millis(105), Kept: 8e6}, want: millis(92)},
		"a late root":              {terms: wire.Terms{Deadline: millis(-1)}, gate: deadline.Lease{Left: 50 * ms}, want: millis(45)},
		"a late root of its own":   {terms: wire.Terms{Deadline: millis(-1)}, want: deadline.Never},
		"no deadline":              {terms: wire.Terms{Deadline: deadline.Never}, want: deadline.Never},
	} {
		assert.Equal(t, c.want, new(timing.Cutoff).For(&c.terms, &c.gate, &c.merge, 0), name)
	}
}

func TestAGatherThatHasBeenLateEndsSoonerForAWhile(t *testing.T) {
	var c timing.Cutoff
	ends := func() deadline.Instant {
		return c.For(&wire.Terms{Deadline: millis(100), Hard: true}, new(deadline.Lease), new(deadline.Lease), 0)
	}
	c.Acted(0, millis(4))
	assert.Equal(t, millis(87), ends())
	c.Acted(0, millis(1000))
	assert.Equal(t, millis(75), ends())
	for range 1000 {
		c.Acted(0, 0)
	}
	assert.InDelta(t, float64(millis(95)), float64(ends()), 1000)
}
