package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/running"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

// hangsOnZero ignores its context.
var hangsOnZero = sleeper(func(n int) time.Duration {
	if n == 0 {
		return 5 * time.Minute
	}
	return 0
})

func TestAHungCallStallsNothingElse(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var roots journal[spout.Root[int]]
		var others journal[int]
		began := time.Now()
		r := cluster{settings: []topology.Setting{topology.Workers(1)}}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", paced{count: 50, every: 10 * ms, observe: roots.add}.spout)
			topology.AddSink(b, "out", topology.AddBolt(b, "hangs", in.Shuffle(), hangsOnZero, topology.HangAfter(5*time.Second)).Shuffle(), discard)
			other := topology.AddSpout(b, "other", paced{count: 50, every: 10 * ms}.spout)
			topology.AddSink(b, "others", other.Shuffle(), bolt.Each(func(n int) error { others.add(n); return nil }))
		})
		time.Sleep(2 * time.Second)
		assert.Len(t, others.all(), 50, "the only executor has been replaced")

		assert.Equal(t, outcome.Ledger{Emitted: 100, Complete: 99, Failed: 1}, r.finish().Ledger)
		assert.Less(t, time.Since(began), 6*time.Second)
		assert.EqualValues(t, 1, r.component("hangs").Hung)
		hung := roots.all()[0]
		assert.Equal(t, "hangs", hung.Component)
		assert.Equal(t, "a call hung: it had not returned after 5s", hung.Error)
	})
}

func TestAHungCallDoesNotHoldUpShutdownPastItsDeadline(t *testing.T) {
	for _, opts := range [][]topology.BoltOption{nil, {topology.WaitsOnIO(2)}} {
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			began := time.Now()
			feed, _ := topotest.Bolt(h, hangsOnZero, []topology.SpoutOption{topology.Live(), topology.Deadline(50 * ms)}, opts...)
			feed.Send(0)
			h.Advance(51 * ms)
			assert.Equal(t, outcome.Ledger{Expired: 1}, h.Misses("bolt"))
			h.Drain()
			assert.Less(t, time.Since(began), 1100*ms)
			assert.Contains(t, h.Errors()["bolt"][0], "a call hung")
		})
	}
}

// forgetful is a summer that hangs on 0.
type forgetful struct{ summer }

func (f *forgetful) Execute(c *bolt.Call[int], n int) error {
	if n == 0 {
		time.Sleep(time.Minute)
	}
	return f.summer.Execute(c, n)
}

func TestStateThatWentWithAHungBoltCountsZero(t *testing.T) {
	results := sums(t, func(b *topology.Builder, in stream) stream {
		return topology.AddBolt(b, "sum", in.Global(), func() *forgetful { return &forgetful{summer{running: true}} }, topology.HangAfter(100*ms))
	}, []int{5}, []int{0}, []int{1, 1, 1, 1, 1, 1})
	assert.Equal(t, []result{{Value: 5, Level: 1}, {Value: 0, Level: 0, Withheld: true}, {Value: 6, Level: 0.75}}, results)
}

// A hand-over does not wait for HangAfter. The 5 is then lost with the bolt, although its root is complete.
func TestWhatWentWithABoltInAHandOverCountsZeroInTheNextWorkers(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		store := new(rig.Store)
		run := func(from checkpoint.Record, numbers ...int) (last result, _ checkpoint.Record) {
			tap := topotest.NewTap[int]()
			r := storing(store, from, topology.EpochLength(time.Minute)).start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", spout.Of(func(c *spout.Call[int]) error {
					if len(numbers) == 0 {
						<-c.Context().Done()
						return nil
					}
					c.Emit(numbers[0])
					numbers = numbers[1:]
					return nil
				}), topology.Live(), topology.Deadline(50*ms), topology.Guarantee(0))
				sums := topology.AddBolt(b, "sum", in.Global(), func() *forgetful { return new(forgetful) }, topology.HangAfter(time.Hour))
				totals := running.Aggregate(b, "total", running.Global(sums), func(total, n int) int { return total + n })
				values := topology.AddBolt(b, "value", totals.Global(), bolt.Map(func(c running.Change[struct{}, int]) (int, error) { return c.Value, nil }))
				topology.AddSink(b, "out", values.Global(), tap.Sink, topology.Shadowed())
			})
			time.Sleep(100 * ms)
			began := time.Now()
			r.HandOver()
			r.finish()
			assert.Less(t, time.Since(began), 2*time.Second)
			results := tap.Results()
			require.NotEmpty(t, results)
			return results[len(results)-1], r.Latest().Ended(true)
		}
		last, record := run(checkpoint.Record{}, 5, 0)
		assert.Equal(t, result{Value: 0, Level: 0}, last)
		last, _ = run(record, 1, 1)
		assert.Equal(t, result{Value: 2, Level: 0.5}, last)
	})
}

// Each call adds its number to a running sum in keyed state, and emits that on two outputs.
func TestAHungCallInAStrideFailsAlone(t *testing.T) {
	const count, culprit = 20_000, 15_500
	const copies = bolt.Output[[2]int]("copies")
	hang := func(c *bolt.Call[[2]int], emitCopy func(bolt.Caller, [2]int)) { // it goes on emitting after it has been given up
		for range 3000 {
			c.Emit([2]int{})
			emitCopy(c, [2]int{})
			time.Sleep(ms)
		}
	}
	for _, name := range []string{"shuffled", "by key", "with a side output"} {
		emitCopy := func(bolt.Caller, [2]int) {}
		if name == "with a side output" {
			emitCopy = copies.Emit
		}
		onFakeClock(t, func(t *testing.T) {
			var main, side journal[[2]int]
			var instances journal[int] // of each call
			made := 0
			r := cluster{settings: []topology.Setting{topology.Workers(1)}}.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", spout.Values(numbers(count)...))
				sums := topology.AddStateful(b, "sum", in.Global(), func(sum *bolt.State[int, int]) bolt.Func[int, [2]int] {
					made++
					instance := made
					return func(c *bolt.Call[[2]int], n int) error {
						instances.add(instance)
						sum.Set(0, sum.Get(0)+n)
						c.Emit([2]int{n, sum.Get(0)})
						if emitCopy(c, [2]int{n, sum.Get(0)}); n == culprit {
							hang(c, emitCopy)
						}
						return nil
					}
				}, topology.HangAfter(time.Second))
				grouped := topology.ByKey(sums, func(v [2]int) int { return v[0] })
				if name == "shuffled" {
					grouped = sums.Shuffle()
				}
				if topology.AddSink(b, "main", grouped, keep(&main)); name == "with a side output" {
					topology.AddSink(b, "side", topology.Output(sums, copies).Global(), keep(&side))
				}
			})
			assert.Equal(t, outcome.Ledger{Emitted: count, Complete: count - 1, Failed: 1}, r.finish().Ledger, name)
			var want [][2]int
			for n, sum := 0, 0; n < count; n++ {
				if n != culprit {
					sum += n
					want = append(want, [2]int{n, sum})
				}
			}
			assert.True(t, slices.Equal(want, main.all()), name)
			assert.Equal(t, name == "with a side output", slices.Equal(want, side.all()), name)
			ran := append(slices.Repeat([]int{1}, culprit+1), slices.Repeat([]int{2}, count-culprit-1)...)
			assert.True(t, slices.Equal(ran, instances.all()), "%s: each tuple runs once, and the later ones on a new instance", name)
		})
	}
}

// The race detector judges this test: the batches that follow a hung stride must not overwrite what it read.
func TestAHungStrideKeepsItsValues(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{settings: []topology.Setting{topology.Workers(1)}}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", paced{count: 500, every: 200 * ms}.spout)
			digits := topology.AddBolt(b, "digit", in.Shuffle(), bolt.Map(func(n int) (int, error) { return n % 5, nil }))
			topology.AddBolt(b, "hangs", digits.Shuffle(), hangsOnZero, topology.HangAfter(100*ms))
		})
		assert.Equal(t, outcome.Ledger{Emitted: 500, Complete: 400, Failed: 100}, r.finish().Ledger)
	})
}
