package ingest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
)

const sieveDeadline = 80 * time.Millisecond

func sieveAt(o Outlook, now deadline.Instant) *Sieve {
	s := NewSieve(&spec.Source{Live: true, Deadline: sieveDeadline})
	s.Look(o, now)
	return &s
}

func TestASieveSkipsOnOnlyOnceItsSpoutDriftsOverTheEdge(t *testing.T) {
	now := deadline.Instant(time.Hour)
	s := sieveAt(Outlook{}, now)
	sheds := func(wait, age time.Duration) bool {
		now = now.Add(wait * time.Millisecond)
		s.Look(Outlook{}, now)
		return s.Sheds(now.Add(-age*time.Millisecond), sieveDeadline)
	}
	assert.False(t, s.Sheds(0, 0), "with no deadline")
	assert.False(t, sheds(0, 0))
	assert.True(t, sheds(100, 90))
	assert.False(t, sheds(0, 70), "the spout was only held up")
	assert.True(t, sheds(0, 60_000))
	assert.False(t, sheds(0, 69), "one record had a wrong time")

	assert.True(t, sheds(20, 85))
	assert.True(t, sheds(0, 41), "it has drifted over the edge")
	assert.False(t, s.Sheds(now.Add(-sieveDeadline), time.Second), "with a deadline of its own")
	assert.False(t, sheds(0, 40))
	assert.False(t, sheds(80, 60), "records that always come this old are not skipped for good")
}

func TestASieveGivesAnOverloadedFeedASurplus(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const ticks, tick = 200, time.Millisecond
		ending, factor := rapid.IntRange(1, 100).Draw(t, "ending in a tick"), rapid.IntRange(1, 10).Draw(t, "factor")
		o := Outlook{prospect: prospect{sieveDeadline / 2, overloaded}, rate: float64(ending) / float64(tick), window: 20 * ending}
		s, now, passed := sieveAt(o, 0), deadline.Instant(0), 0
		for range ticks {
			now = now.Add(tick)
			s.Look(o, now)
			for range factor * ending {
				if !s.Sheds(now, sieveDeadline) {
					s.Passed()
					passed++
				}
			}
			require.False(t, s.Sheds(now, 2*sieveDeadline), "a patient record is left to the feed")
		}
		assert.GreaterOrEqual(t, float64(passed), min(float64(factor), surplus)*float64(ticks*ending))
		assert.LessOrEqual(t, passed, 2*ticks*ending+longRun)

		s.Look(Outlook{}, now)
		assert.False(t, s.Sheds(now, sieveDeadline), "once the overload is over")
	})
}
