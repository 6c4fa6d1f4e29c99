package ingest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/deadline"
)

const ms = time.Millisecond

// saturate offers a window more than it takes, in front of servers that each need service for a root.
func saturate(w *window, now *deadline.Instant, rounds, servers int, service time.Duration) (queued time.Duration) {
	for range rounds {
		inside := max(service, service*time.Duration(w.Size())/time.Duration(servers))
		queued, *now = inside-service, now.Add(inside)
		w.Ended(w.Size(), 100*ms, inside, queued)
		w.Limited()
		w.Adjust(*now)
	}
	return queued
}

func TestTheWindowKeepsServersBusyAndQueuesShort(t *testing.T) {
	for _, c := range []struct {
		servers int
		service time.Duration
	}{{1, 10 * time.Microsecond}, {1, 5 * ms}, {3000, 80 * ms}} {
		var now deadline.Instant
		w := newWindow(100*ms, false, now)
		queued := saturate(&w, &now, 300, c.servers, c.service)
		assert.GreaterOrEqual(t, w.Size(), c.servers, "%+v", c)
		assert.Less(t, queued, (100*ms-c.service)/3, "%+v", c)
	}
}

func TestTheWindowRecoversFromAStall(t *testing.T) {
	var now deadline.Instant
	w := newWindow(100*ms, true, now)
	saturate(&w, &now, 20, 1, ms/10)
	before := w.Size()
	for range 10 {
		now = now.Add(100 * ms)
		w.Ended(1, 100*ms, 100*ms, 100*ms)
		w.Limited()
		w.Adjust(now)
	}
	assert.Equal(t, 1, w.Size(), "one probe")
	assert.Equal(t, 10*ms, w.Patience(100*ms), "which a fresh tuple can still be")
	saturate(&w, &now, 10, 1, ms/10)
	assert.InDelta(t, before, w.Size(), 5)
}

func TestOnlyAStandingBacklogIsKeptShort(t *testing.T) {
	var now deadline.Instant
	w := newWindow(100*ms, true, now)
	saturate(&w, &now, 1, 256, 8*ms)
	assert.Equal(t, 90*ms, w.Patience(100*ms))
	saturate(&w, &now, 20, 1<<20, 8*ms)
	assert.Equal(t, 90*ms/4, w.Patience(100*ms))
}

func TestRoomGathersOnlyInAWideWindow(t *testing.T) {
	var now deadline.Instant
	w := newWindow(100*ms, false, now)
	assert.Zero(t, w.Step(1024), "a narrow one fills every gap")
	for range 100 {
		saturate(&w, &now, 1, 1, time.Microsecond)
		assert.Less(t, w.Step(1024), w.Size()/4+1, "most of the window stays in flight")
	}
	assert.Equal(t, 1024, w.Step(1024))
}

func TestTheWindowGoesByTheDeadlinesThatRootsHave(t *testing.T) {
	for name, c := range map[string]struct {
		usual, odd time.Duration // of 99 roots in 100, and of the other
		shrinks    bool
	}{
		"all have more than the default": {usual: 3 * time.Second, odd: 3 * time.Second},
		"a few are hopeless":             {usual: 3 * time.Second, odd: time.Microsecond},
		"all have less":                  {usual: 50 * ms, odd: 50 * ms, shrinks: true},
		"a few are patient":              {usual: 50 * ms, odd: time.Hour, shrinks: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWindow(400*ms, true, 0)
			before := w.Size()
			w.Ended(297, c.usual, 40*ms, 30*ms)
			w.Ended(3, c.odd, 40*ms, 30*ms)
			w.Adjust(deadline.Instant(40 * ms))
			assert.Equal(t, c.shrinks, w.Size() < before, "the window went from %d to %d", before, w.Size())
		})
	}
}

func TestRootsThatUseAllTheirTimeDoNotHaveOthersShed(t *testing.T) {
	w := newWindow(100*ms, true, 0)
	w.Ended(10, 100*ms, 98*ms, 0)
	w.Adjust(deadline.Instant(time.Second))
	assert.Equal(t, 50*ms, w.Patience(100*ms))
}

func TestAFewRootsDoNotShrinkTheWindowAgainBeforeItHasTakenEffect(t *testing.T) {
	w := newWindow(50*ms, true, 0)
	w.Ended(3, 50*ms, 48*ms, 5*ms)
	w.Adjust(deadline.Instant(15 * ms))
	assert.Equal(t, 256, w.Size())
	w.Adjust(deadline.Instant(48 * ms))
	assert.Less(t, w.Size(), 256)
}

func TestTheQueuesOfOneWindowShrinkItOnlyOnce(t *testing.T) {
	w, now := newWindow(200*ms, true, 0), deadline.Instant(100*ms)
	for range 256 { // 3,000 a second come back, and each has queued for longer than the last
		now = now.Add(ms / 3)
		w.Ended(1, 200*ms, now.Sub(0), now.Sub(0)-20*ms)
		w.Limited()
		w.Adjust(now)
	}
	assert.GreaterOrEqual(t, w.Size(), 60, "which keeps the servers busy")
}

func TestAnOverloadedWindowTakesSmallSteps(t *testing.T) {
	var now deadline.Instant
	w := newWindow(100*ms, true, now)
	saturate(&w, &now, 20, 1, ms/10)
	before := w.Size()
	saturate(&w, &now, 1, 1, ms/5)
	assert.InDelta(t, before*7/8, w.Size(), 5, "a quarter of the way to half")
	saturate(&w, &now, 30, 1, ms/5)
	assert.InDelta(t, before/2, w.Size(), 5)
}

func TestAWindowForgetsItsQueuesOnceItIsIdle(t *testing.T) {
	var now deadline.Instant
	w := newWindow(100*ms, true, now)
	saturate(&w, &now, 20, 1, 8*ms)
	w.Idle(now.Add(ms))
	assert.Less(t, w.Patience(100*ms), 25*ms)
	w.Idle(now.Add(25 * ms))
	assert.Equal(t, 90*ms, w.Patience(100*ms))
}
