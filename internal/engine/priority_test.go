package engine_test

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/priority"
	"github.com/gale-stream/gale/topology"
)

// rankBy gives a spout's numbers the priority that f returns.
func rankBy(in stream, f func(int) int) stream {
	topology.Prioritize(in, priority.Func("rank", f))
	return in
}

// everyNth gives the last of every n numbers the priority 1.
func everyNth(n int) func(int) int { return func(i int) int { return (i%n + 1) / n } }

func record[T any](j *journal[T]) func() bolt.Func[T, bolt.None] {
	return bolt.Each(func(v T) error {
		j.add(v)
		return nil
	})
}

// slowest returns the highest latency of the roots of a priority.
func slowest(roots []spout.Root[int], priority int) (latency time.Duration) {
	for _, r := range roots {
		if r.Priority == priority {
			latency = max(latency, r.Latency)
		}
	}
	return latency
}

func TestAjilasTextsGoByTheirSumsAndWithNoMappingsInOrder(t *testing.T) {
	texts := []string{"All is calm", "I heard an explosion!", "Still calm", strings.Repeat("Fire ", 11), "fire", "EXPLOSION"}
	order := func(mappings ...priority.Mapping[string]) (order []int) {
		onFakeClock(t, func(t *testing.T) {
			var seen journal[string]
			cluster{settings: []topology.Setting{topology.Workers(1)}}.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", spout.Values(texts...), topology.Live())
				topology.Prioritize(in, mappings...)
				topology.AddSink(b, "out", in.Shuffle(), record(&seen))
			}).finish()
			for _, text := range seen.all() {
				order = append(order, slices.Index(texts, text))
			}
		})
		return order
	}
	assert.Equal(t, []int{3, 1, 5, 4, 0, 2}, order(priority.Keywords("text", func(s string) string { return s }, map[string]int{"fire": 10, "explosion": 100})))
	assert.Equal(t, numbers(len(texts)), order())
}

func TestUrgentTuplesPassEveryQueue(t *testing.T) {
	for name, credit := range map[string]int{"queued at the bolts": 0, "held back for credit": 8} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				var roots journal[spout.Root[int]]
				var wrong atomic.Int64
				s := cluster{tune: func(c *engine.Config) { c.Credit = credit }, settings: []topology.Setting{topology.Ageing(time.Hour)}}.start(t, func(b *topology.Builder) {
					in := rankBy(topology.AddSpout(b, "in", paced{count: 3000, every: ms / 2, observe: roots.add}.spout, topology.Live()), everyNth(100))
					first := topology.AddBolt(b, "first", in.Shuffle(), taking(ms/2))
					raced := topology.Race(b, "race", first,
						func(in stream) stream { return topology.AddBolt(b, "left", in.Shuffle(), taking(ms)) },
						func(in stream) stream { return topology.AddBolt(b, "right", in.Shuffle(), taking(ms)) })
					topology.AddSink(b, "out", raced.Shuffle(), bolt.Of(func(c *bolt.SinkCall, n int) error {
						if c.Priority() != everyNth(100)(n) {
							wrong.Add(1)
						}
						return nil
					}))
				}).finish()
				assert.EqualValues(t, 3000, s.Ledger.Complete)
				assert.Zero(t, wrong.Load(), "what derives from a tuple has its priority")
				assert.Greater(t, slowest(roots.all(), 0), time.Second)
				assert.Less(t, slowest(roots.all(), 1), 10*ms)
			})
		})
	}
}

// slowLanes is a network on which one of the two lanes of tuples is slow.
func slowLanes(data, express time.Duration) func(int) []rig.Network {
	return func(n int) []rig.Network {
		return rig.Memory(n, func(_, _ int, urgent bool) time.Duration {
			if urgent {
				return express
			}
			return data
		})
	}
}

func TestUrgentTuplesDoNotWaitBehindDataOnALink(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var roots journal[spout.Root[int]]
		cluster{networks: slowLanes(200*ms, ms)}.start(t, func(b *topology.Builder) {
			in := rankBy(topology.AddSpout(b, "in", paced{count: 100, every: ms, observe: roots.add}.spout, topology.Live()), everyNth(10))
			topology.AddSink(b, "out", in.Shuffle(), discard)
		}).finish()
		assert.GreaterOrEqual(t, slowest(roots.all(), 0), 200*ms)
		assert.LessOrEqual(t, slowest(roots.all(), 1), 2*ms)
	})
}

func TestAgeingBoundsTheWaitUnderAFloodOfUrgentTuples(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var roots journal[spout.Root[int]]
		s := cluster{settings: []topology.Setting{topology.Ageing(100 * ms), topology.Workers(1)}}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", paced{count: 5000, every: ms, observe: roots.add}.spout, topology.Live())
			rankBy(in, func(n int) int { return min(n%500, 1) })
			topology.AddSink(b, "out", topology.AddBolt(b, "slow", in.Shuffle(), taking(1020*time.Microsecond)).Shuffle(), discard)
		}).finish()
		assert.EqualValues(t, 5000, s.Ledger.Complete)
		assert.GreaterOrEqual(t, slowest(roots.all(), 0), 100*ms, "it is passed over until then")
		assert.Less(t, slowest(roots.all(), 0), 350*ms, "in each of three queues")
	})
}

func TestTheLeastUrgentAreShedFirst(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var roots journal[spout.Root[int]]
		cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", paced{count: 9000, every: ms / 3, observe: roots.add}.spout, topology.Live(), topology.Deadline(50*ms))
			rankBy(in, func(n int) int { return []int{2, 1, 1, 0, 0, 0}[n%6] })
			topology.AddSink(b, "out", topology.AddBolt(b, "slow", in.Shuffle(), taking(ms)).Shuffle(), discard)
		}).finish()
		complete := map[int]int{}
		for _, r := range roots.all() {
			if r.Outcome == outcome.Complete {
				complete[r.Priority]++
			}
		}
		assert.Len(t, roots.all(), 9000)
		assert.Equal(t, 1500, complete[2])
		assert.Greater(t, complete[1], 1200, "of the 1,500 that there is room for")
		assert.Less(t, complete[0], 50)
	})
}

// epochChecker notes a tuple that it is given outside its epoch, or out of order for its priority.
type epochChecker struct {
	faults *journal[int]
	ended  uint64
	next   map[int]int
}

func (e *epochChecker) Execute(c *bolt.SinkCall, n int) error {
	if c.FirstEpoch() != e.ended+1 || n < e.next[c.Priority()] {
		e.faults.add(n)
	}
	e.next[c.Priority()] = n + 1
	return nil
}

func (e *epochChecker) EndEpoch(_ *bolt.SinkCall, epoch bolt.Epoch) error {
	e.ended = epoch.Number
	return nil
}

func TestTuplesKeepTheirEpochsAndTheirOrderWithinAPriority(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		ranks := rapid.SliceOfN(rapid.IntRange(0, 3), 1, 12).Draw(rt, "ranks")
		delays := rapid.SliceOfN(rapid.IntRange(0, 30), 2, 2).Draw(rt, "delays")
		credit, timing := rapid.IntRange(1, 50).Draw(rt, "credit"), rapid.SampledFrom([]topology.TimingMode{topology.Leased, topology.PerTuple}).Draw(rt, "timing")
		var faults journal[int]
		var ledger outcome.Ledger
		onFakeClock(t, func(t *testing.T) {
			ledger = cluster{
				settings: []topology.Setting{topology.EpochLength(10 * ms), topology.Ageing(15 * ms), topology.Timing(timing)},
				networks: slowLanes(time.Duration(delays[0])*ms, time.Duration(delays[1])*ms), tune: func(c *engine.Config) { c.Credit = credit },
			}.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", paced{count: 40, every: ms / 2}.spout, topology.Deadline(time.Minute))
				slow := topology.AddBolt(b, "slow", rankBy(in, func(n int) int { return ranks[n%len(ranks)] }).Shuffle(), taking(ms))
				topology.AddSink(b, "out", slow.Shuffle(), func() *epochChecker { return &epochChecker{faults: &faults, next: map[int]int{}} })
			}).finish().Ledger
		})
		require.EqualValues(rt, 40, ledger.Complete)
		require.Empty(rt, faults.all())
	})
}

// reel is a source that can resume, and has all its numbers at hand. They are in two partitions.
type reel struct {
	count int
	next  spout.Positions
}

func (r *reel) Resume(_ context.Context, from spout.Positions) error {
	r.next = from
	return nil
}

func (r *reel) Next(c *spout.Call[int]) error {
	time.Sleep(4 * ms)
	err := io.EOF
	for i := range 10 {
		at := spout.Position{Partition: "ab"[i%2 : i%2+1]}
		at.Offset = r.next[at.Partition]
		if n := 2*int(at.Offset) + i%2; n < r.count {
			c.EmitAt(n, at, spout.Timing{})
			r.next[at.Partition], err = at.Offset+1, nil
		}
	}
	return err
}

// tallier counts each number in keyed state, and notes all the counts when its input ends.
type tallier struct {
	counts *bolt.State[int, int]
	final  *journal[int]
}

func (s *tallier) Execute(_ *bolt.SinkCall, n int) error {
	s.counts.Set(n, s.counts.Get(n)+1)
	return nil
}

func (s *tallier) EndEpoch(_ *bolt.SinkCall, e bolt.Epoch) error {
	for _, n := range s.counts.All() {
		if e.Last {
			s.final.add(n)
		}
	}
	return nil
}

func TestACheckpointHoldsExactlyAPrefixHoweverTuplesOvertake(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		const count = 150
		ranks := rapid.SliceOfN(rapid.SampledFrom([]int{0, 0, 0, 0, 1, 2}), 1, 20).Draw(rt, "ranks")
		lives := rapid.SliceOfN(rapid.IntRange(100, 280), 1, 2).Draw(rt, "lives")
		opts := rapid.SampledFrom([][]topology.SpoutOption{nil, {topology.Live()}}).Draw(rt, "options")
		store := new(rig.Store)
		var from checkpoint.Record
		var final *journal[int]
		var counted uint64
		onFakeClock(t, func(t *testing.T) {
			for life := range len(lives) + 1 {
				final = new(journal[int])
				r := cluster{
					settings: []topology.Setting{topology.Recovery(topology.Rewind), topology.EpochLength(20 * ms)},
					tune:     func(c *engine.Config) { c.Store, c.From, c.Credit = store, from, 4 },
				}.start(t, func(b *topology.Builder) {
					in := rankBy(topology.AddSpout(b, "in", func() *reel { return &reel{count: count} }, opts...), func(n int) int { return ranks[n%len(ranks)] })
					slow := topology.AddBolt(b, "slow", in.Shuffle(), taking(4*ms))
					topology.AddStateful(b, "count", slow.Global(), func(s *bolt.State[int, int]) *tallier { return &tallier{s, final} })
				})
				if life < len(lives) {
					time.Sleep(time.Duration(lives[life]) * ms)
					r.Hold(true)
					r.Close()
				} else {
					r.finish()
				}
				if latest, books := r.Committed(); latest.Epoch > 0 {
					from, counted = latest, counted+books.Ledger.Complete
				}
			}
		})
		require.EqualValues(rt, count, counted)
		require.Equal(rt, slices.Repeat([]int{1}, count), final.all())
	})
}

func TestAPauseDoesNotHoldUpTheEpochOfATupleThatOvertook(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{tune: func(c *engine.Config) { c.Store, c.Credit = new(rig.Store), 4 }}.start(t, func(b *topology.Builder) {
			in := rankBy(topology.AddSpout(b, "in", func() *reel { return &reel{count: 2000} }, topology.Live()), everyNth(100))
			topology.AddSink(b, "out", topology.AddBolt(b, "slow", in.Shuffle(), taking(2*ms)).Shuffle(), discard)
		})
		time.Sleep(110 * ms)
		r.Pause(true)
		time.Sleep(5 * time.Second)
		committed, books := r.Committed()
		assert.GreaterOrEqual(t, committed.Epoch, uint64(4))
		assert.EqualValues(t, 200, books.Ledger.Complete, "up to the last that overtook")
		r.Pause(false)
		assert.EqualValues(t, 2000, r.finish().Ledger.Complete)
	})
}

func TestATupleWhoseMappingPanicsGoesOn(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{}.start(t, func(b *topology.Builder) {
			in := rankBy(topology.AddSpout(b, "in", spout.Values(numbers(10)...)), func(n int) int { return 1 / (n % 3) })
			topology.AddSink(b, "out", in.Shuffle(), discard)
		})
		assert.EqualValues(t, 10, r.finish().Ledger.Complete)
		require.Len(t, r.component("in").Errors, 1)
		assert.Contains(t, r.component("in").Errors[0], "a priority mapping: panic: runtime error: integer divide by zero")
	})
}
