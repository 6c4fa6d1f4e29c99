package engine_test

import (
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func TestWorkersDieAndAreReplaced(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		worker := rapid.IntRange(0, 2)
		victims := rapid.SliceOfNDistinct(worker, 1, 2, rapid.ID)
		d := deaths{
			placement: rapid.SliceOfN(worker, 8, 8).Draw(rt, "placement"),
			timing:    rapid.SampledFrom([]topology.TimingMode{topology.Leased, topology.PerTuple}).Draw(rt, "timing"),
			first:     victims.Draw(rt, "first"),
			second:    victims.Draw(rt, "second"),
			ending:    time.Duration(rapid.IntRange(0, 1500).Draw(rt, "microseconds")) * time.Microsecond,
		}
		onFakeClock(t, func(*testing.T) { d.check(rt) })
	})
}

// deaths kills the first workers in full flow, and the second once the input has been ending for a time.
type deaths struct {
	placement     []int
	timing        topology.TimingMode
	first, second []int
	ending        time.Duration
}

func (d deaths) check(t *rapid.T) {
	var next atomic.Int64
	var stop atomic.Bool
	var results journal[result]
	r := threeWorkers(new(rig.Store), d.placement, topology.Timing(d.timing)).start(t, func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Of(func(c *spout.Call[int]) error {
			if time.Sleep(600 * time.Microsecond); stop.Load() {
				return io.EOF
			}
			for range 9 { // more than the credit
				next.Add(1)
				c.Emit(1)
			}
			return nil
		}), topology.Deadline(time.Minute), topology.Guarantee(0), topology.Parallelism(2))
		replica := func(name string) func(stream) stream {
			return func(in stream) stream { return topology.AddBolt(b, name, in.Shuffle(), pass[int]()) }
		}
		raced := topology.Race(b, "race", in, replica("a"), replica("b"))
		topology.AddSink(b, "out", summing("sum", true)(b, raced).Global(), bolt.Of(func(c *bolt.SinkCall, sum int) error {
			results.add(result{Value: sum, Level: c.Level()})
			return nil
		}), topology.Shadowed())
	})
	defer r.Close()
	flow := func() {
		before := r.Snapshot().Ledger.Complete
		r.until("roots are finished again", func() bool { return r.Snapshot().Ledger.Complete > before+20 })
	}
	flow()
	require.NoError(t, r.Kill(d.first...))
	flow()
	stop.Store(true)
	time.Sleep(d.ending)
	require.NoError(t, r.Kill(d.second...))

	ledger := r.finish().Ledger
	assert.Equal(t, ledger.Emitted, ledger.Complete+ledger.Lost, "%+v", ledger)
	for _, r := range results.all() {
		require.LessOrEqual(t, r.Value, int(next.Load()), "nothing counts twice")
	}
	sinkDied := slices.Contains(slices.Concat(d.first, d.second), d.placement[7])
	if all := results.all(); len(all) > 0 && !sinkDied {
		last := all[len(all)-1]
		require.LessOrEqual(t, last.Level, float64(last.Value)/float64(ledger.Emitted)+1e-9, "the level is no higher than the fraction of roots in the sum")
	}
}

func TestAPausedWorkerAdmitsNothingUntilResumedOrDrained(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{}.start(t, func(b *topology.Builder) {
			topology.AddSink(b, "out", topology.AddSpout(b, "in", paced{count: 1000, every: 10 * ms}.spout).Shuffle(), discard)
		})
		completeAfter := func(paused bool) uint64 {
			r.Pause(paused)
			time.Sleep(105 * ms)
			return r.Snapshot().Ledger.Complete
		}
		assert.EqualValues(t, 11, completeAfter(false))
		assert.EqualValues(t, 11, completeAfter(true))
		assert.EqualValues(t, 32, completeAfter(false))
		assert.EqualValues(t, 32, completeAfter(true))
		r.Drain()
		assert.Greater(t, r.finish().Ledger.Complete, uint64(32))
	})
}

// breaking is a tape whose Next fails once it has emitted so many numbers.
type breaking struct {
	*tape
	after int64
}

func (b breaking) Next(c *spout.Call[int]) error {
	if b.next["0"] >= b.after {
		return errors.New("the source is gone")
	}
	return b.tape.Next(c)
}

// lastEpochs is a sink that notes each last epoch that it is told of.
type lastEpochs struct{ *journal[bolt.Epoch] }

func (lastEpochs) Execute(*bolt.SinkCall, int) error { return nil }

func (l lastEpochs) EndEpoch(_ *bolt.SinkCall, e bolt.Epoch) error {
	if e.Last {
		l.add(e)
	}
	return nil
}

func TestAReplacementKnowsWhetherItsSpoutHadFailedOrFinished(t *testing.T) {
	const length = 20
	for name, c := range map[string]struct {
		failAfter int64
		relayOn   int
	}{
		"failed, and a survivor had its marker":   {failAfter: length / 2, relayOn: 1},
		"failed, and a survivor had a bolt's":     {failAfter: length / 2},
		"finished, and a survivor had its marker": {failAfter: 2 * length, relayOn: 1},
		"finished, and a survivor had a bolt's":   {failAfter: 2 * length},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			var ends journal[bolt.Epoch]
			var over atomic.Bool
			store := new(rig.Store)
			r := threeWorkers(store, []int{0, c.relayOn, 1, 2, 2}).start(t, func(b *topology.Builder) {
				topology.AddApplication(b, "short", func(b *topology.Builder) {
					in := topology.AddSpout(b, "in", func() breaking {
						return breaking{tape{count: length, partitions: 1, pause: ms, burst: 1}.spout(), c.failAfter}
					})
					relayed := topology.AddBolt(b, "relay", in.Shuffle(), taking(0))
					topology.AddSink(b, "out", relayed.Shuffle(), func() lastEpochs { return lastEpochs{&ends} })
				})
				topology.AddApplication(b, "long", func(b *topology.Builder) {
					in := topology.AddSpout(b, "in", spout.Of(func(*spout.Call[int]) error {
						if time.Sleep(ms); over.Load() {
							return io.EOF
						}
						return nil
					}))
					topology.AddSink(b, "out", in.Shuffle(), discard)
				})
			})
			defer r.Close()
			r.until("the short application has ended", func() bool { return len(ends.all()) > 0 })
			require.NoError(t, r.Kill(0))
			over.Store(true)
			r.finish()

			record, _ := r.Committed()
			pieces, err := record.Pieces(t.Context(), store)
			require.NoError(t, err)
			require.Len(t, pieces["short.in"], 1)
			failed := c.failAfter < length
			assert.Equal(t, failed, ends.all()[0].Resumes)
			assert.Equal(t, !failed, pieces["short.in"][0].Finished)
			assert.Equal(t, min(c.failAfter, length), pieces["short.in"][0].Positions["0"].Offset)
		})
	}
}
