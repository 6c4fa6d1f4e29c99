package topotest_test

import (
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

func TestOneBolt(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, tap := topotest.Bolt(h, bolt.Map(strconv.Atoi), nil)
		feed.Send("1", "two", "3")
		assert.Equal(t, []int{1, 3}, tap.Values())
		assert.Equal(t, outcome.Ledger{Failed: 1}, h.Misses("bolt"))
		assert.InDelta(t, 2.0/3, h.Level(), 1e-9)
	})
}

func TestTheClockMovesOnlyWhenTold(t *testing.T) {
	slow := bolt.Map(func(d time.Duration) (time.Duration, error) {
		time.Sleep(d)
		return d, nil
	})
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, tap := topotest.Bolt(h, slow, []topology.SpoutOption{topology.Deadline(10 * time.Second)})
		feed.Send(9*time.Second, 2*time.Second)
		h.Advance(9*time.Second - 1)
		assert.Empty(t, tap.Values())
		h.Advance(1)
		assert.Equal(t, []outcome.Outcome{outcome.Complete}, feed.Outcomes())
		h.Drain()
		assert.Equal(t, []outcome.Outcome{outcome.Complete, outcome.Late}, feed.Outcomes())
	})
}

// lossy forgets half of itself when it is encoded.
type lossy struct{ kept, dropped byte }

func (l lossy) MarshalBinary() ([]byte, error) { return []byte{l.kept}, nil }

func (l *lossy) UnmarshalBinary(data []byte) error {
	l.kept = data[0]
	return nil
}

func TestTuplesAreEncodedEvenInOneWorker(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, tap := topotest.NewFeed[lossy](h), topotest.NewTap[lossy]()
		h.Start(func(b *topology.Builder) {
			topology.AddSink(b, "out", topology.AddSpout(b, "in", feed.Spout).Shuffle(), tap.Sink)
		}, topology.Workers(1))
		feed.Send(lossy{kept: 1, dropped: 2})
		assert.Equal(t, []lossy{{kept: 1}}, tap.Values())
	})
}

func TestWaitLetsAHungCallSeeThatItIsCancelled(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		var cleanedUp atomic.Bool
		feed, _ := topotest.Bolt(h, bolt.Of(func(c *bolt.Call[int], _ int) error {
			<-c.Context().Done()
			for range 100_000 { // takes none of the fake clock's time
				runtime.Gosched()
			}
			cleanedUp.Store(true)
			return nil
		}), nil, topology.WaitsOnIO(2), topology.HangAfter(time.Second))
		feed.Send(1)
		h.Drain()
		assert.True(t, cleanedUp.Load())
	})
}
