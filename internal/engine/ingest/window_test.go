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
		w.Ended(w.Size(), inside, queued)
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
		w.Ended(1, 100*ms, 100*ms)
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
