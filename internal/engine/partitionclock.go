package engine

import (
	"math"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/deadline"
	"github.com/gale-stream/gale/internal/wire"
)

// Watermarks is how a spout's partitions keep event time. Package topology describes the fields.
type Watermarks struct{ Lag, IdleAfter, Leap time.Duration }

// partitionClock is the event time of one partition. Its times are in Unix nanoseconds.
//
// One tuple may be wrong. So a time that leaps far ahead, and the very first, is believed only once the
// next tuple bears it out.
type partitionClock struct {
	// highest is of all tuples, and believed of those that the watermark follows.
	highest, believed, doubted wire.Horizon
	// heard is when the partition last had something to read, and moved when it last had a tuple admitted.
	heard, moved deadline.Instant
	// woke is when it had its first after a silence. news is set if it has had any since it last led.
	woke deadline.Instant
	news bool
}

// see takes the times of tuples that are admitted now.
func (c *partitionClock) see(times []int64, w *Watermarks, now deadline.Instant) {
	highest := slices.Max(times)
	if highest == noTime {
		return
	}
	silence := now.Sub(c.moved)
	if !c.highest.Known || silence >= w.IdleAfter {
		c.woke = now
	}
	c.highest = c.highest.Beside(wire.Horizon{Time: highest, Known: true})
	c.heard, c.moved, c.news = now, now, true

	// Event time may well have gone on while nothing came.
	leap := uint64(w.Leap) + uint64(max(silence, 0))
	if !c.doubted.Known && c.near(highest, leap) {
		c.believed.Time = max(c.believed.Time, highest)
		return
	}
	for _, t := range times {
		if t != noTime {
			c.weigh(t, leap)
		}
	}
}

// near reports whether a time is no more than a leap ahead of what is believed.
func (c *partitionClock) near(t int64, leap uint64) bool {
	return c.believed.Known && (t <= c.believed.Time || uint64(t-c.believed.Time) <= leap)
}

func (c *partitionClock) weigh(t int64, leap uint64) {
	if c.doubted.Known && !c.near(t, leap) { // two in a row have leapt, so the lesser leap is true
		c.believed, t = c.believed.Beside(wire.Horizon{Time: min(t, c.doubted.Time), Known: true}), max(t, c.doubted.Time)
	}
	if c.doubted = (wire.Horizon{}); c.near(t, leap) {
		c.believed.Time = max(c.believed.Time, t)
	} else {
		c.doubted = wire.Horizon{Time: t, Known: true}
	}
}

// endEpoch returns the partition's watermark. busy says that it has tuples which have not been admitted.
//
// One that has just woken does not lead yet, since the others may be about to wake too.
func (c *partitionClock) endEpoch(busy bool, w *Watermarks, now deadline.Instant) wire.Watermark {
	leads := c.news && now.Sub(c.woke) >= w.IdleAfter/2
	c.news = c.news && !leads
	at := max(c.believed.Time, math.MinInt64+int64(w.Lag)) - int64(w.Lag)
	if busy || leads || now.Sub(c.heard) < w.IdleAfter {
		return wire.Watermark{Time: at, Known: c.believed.Known, Active: true, Leads: leads}
	}
	return wire.Watermark{Idle: at, IdleKnown: c.believed.Known}
}
