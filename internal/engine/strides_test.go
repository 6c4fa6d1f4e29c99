package engine_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

var oneWorker = cluster{settings: []topology.Setting{topology.Workers(1)}}

// atOnce emits the numbers below a count at one instant.
func atOnce(count int) func() spout.Func[int] {
	return spout.Of(func(c *spout.Call[int]) error {
		for n := range count {
			c.Emit(n)
		}
		return io.EOF
	})
}

// On the fake clock all calls but the culprit's take no time, so the culprit is deep inside a stride.
func TestASlowCallInALiveStrideHoldsUpNoEarlierTupleAndLetsNoExpiredOneThrough(t *testing.T) {
	const count, culprit, limit = 200, 150, 100 * ms
	for name, c := range map[string]struct {
		takes            time.Duration
		complete, called int
	}{
		"in time":         {limit / 2, count, count},
		"to the deadline": {limit, culprit, culprit + 1},
		"past it":         {2 * limit, culprit, culprit + 1},
		"for ever":        {time.Minute, culprit, culprit + 1},
	} {
		onFakeClock(t, func(t *testing.T) {
			var called journal[int]
			var arrived journal[time.Duration]
			began := time.Now()
			r := oneWorker.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", atOnce(count), topology.Live(), topology.Deadline(limit), topology.Guarantee(0.5))
				kept := topology.AddStateful(b, "keep", in.Global(), func(seen *bolt.State[int, bool]) bolt.Func[int, int] {
					return func(call *bolt.Call[int], n int) error {
						called.add(n)
						seen.Set(n, true)
						if call.Emit(n); n == culprit {
							time.Sleep(c.takes)
						}
						return nil
					}
				}, topology.HangAfter(time.Second))
				topology.AddSink(b, "out", kept.Shuffle(), bolt.Each(func(int) error {
					arrived.add(time.Since(began))
					return nil
				}))
			})
			want := outcome.Ledger{Emitted: count, Complete: uint64(c.complete), Expired: uint64(count - c.complete)}
			assert.Equal(t, want, r.finish().Ledger, name)
			assert.Equal(t, numbers(c.called), called.all(), name)
			assert.EqualValues(t, c.complete, r.component("keep").Keys, name)
			if all := arrived.all(); assert.Len(t, all, c.complete, name) {
				assert.LessOrEqual(t, all[culprit-1], limit/16+sched.MinStall, name) // the sink needs another executor
			}
		})
	}
}

func TestEachCallOfAStrideHasItsOwnLevelAndContext(t *testing.T) {
	const count = 6000
	levelOf := func(n int) float64 { return []float64{1, 0.75, 0.75, 0.875, 1, 0.25}[n/5%6] }
	onFakeClock(t, func(t *testing.T) {
		var levels journal[[2]float64]
		var previous context.Context
		r := oneWorker.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", atOnce(count), topology.Guarantee(0.5))
			out := topology.AddBolt(b, "partial", in.Global(), bolt.Of(func(c *bolt.Call[int], n int) error {
				if previous != nil {
					assert.ErrorIs(t, previous.Err(), context.Canceled)
				}
				if previous = c.Context(); n%7 == 0 {
					assert.NotNil(t, previous.Done())
				}
				c.Achieved(levelOf(n))
				c.Emit(n)
				return previous.Err()
			}))
			topology.AddSink(b, "out", out.Global(), bolt.Of(func(c *bolt.SinkCall, n int) error {
				levels.add([2]float64{float64(n), c.Level()})
				return nil
			}))
		})
		s := r.finish()
		assert.Equal(t, outcome.Ledger{Emitted: count, Complete: count / 3, Partial: count / 2, Rejected: count / 6}, s.Ledger)
		assert.InDelta(t, (1+0.75+0.75+0.875+1)/6, s.Tally.Level(), 1e-9)
		var want [][2]float64
		for n := range count {
			if levelOf(n) >= 0.5 {
				want = append(want, [2]float64{float64(n), levelOf(n)})
			}
		}
		assert.Equal(t, want, levels.all())
	})
}
