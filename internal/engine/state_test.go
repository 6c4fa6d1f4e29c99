package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// tape is a source that can resume. It holds the numbers below count, in partitions by their remainder.
type tape struct {
	count, partitions int
	// Each call of Next takes pause, and emits up to burst numbers of each of the task's partitions.
	pause time.Duration
	burst int

	task spout.Task
	next spout.Positions
}

func (t tape) spout() *tape { return &t }

func (t *tape) Open(_ context.Context, task spout.Task) error {
	t.task = task
	return nil
}

func (t *tape) Resume(_ context.Context, from spout.Positions) error {
	t.next = from
	return nil
}

func (t *tape) Next(c *spout.Call[int]) error {
	time.Sleep(t.pause)
	err := io.EOF
	for p := t.task.Index; p < t.partitions; p += t.task.Count {
		for range t.burst {
			at := spout.Position{Partition: fmt.Sprint(p), Offset: t.next[fmt.Sprint(p)]}
			if n := int(at.Offset)*t.partitions + p; n < t.count {
				c.EmitAt(n, at, spout.Timing{})
				t.next[at.Partition], err = at.Offset+1, nil
			}
		}
	}
	return err
}

type count struct{ Key, N int }

// counter counts numbers by their remainder, and emits each new count.
func counter(b *topology.Builder, in stream, keys, tasks int) topology.Stream[count] {
	key := func(n int) int { return n % keys }
	return topology.AddStateful(b, "count", topology.ByKey(in, key), func(counts *bolt.State[int, int]) bolt.Func[int, count] {
		return func(c *bolt.Call[count], n int) error {
			counts.Set(key(n), counts.Get(key(n))+1)
			c.Emit(count{key(n), counts.Get(key(n))})
			return nil
		}
	}, topology.Parallelism(tasks))
}

// database takes each epoch once, as a sink with transactions does.
type database struct {
	mu      sync.Mutex
	written map[string]uint64
	rows    map[count]int
	down    bool
}

func newDatabase() *database { return &database{written: map[string]uint64{}, rows: map[count]int{}} }

func (d *database) with(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f()
}

func (d *database) sink() *transaction { return &transaction{database: d} }

// requireCounts checks that each key was counted up to n, one by one and once.
func (d *database) requireCounts(t require.TestingT, keys, n int) {
	want := map[count]int{}
	for i := range keys * n {
		want[count{i % keys, i/keys + 1}] = 1
	}
	d.with(func() { require.True(t, maps.Equal(want, d.rows), "%d rows of %d", len(d.rows), len(want)) })
}

type transaction struct {
	*database
	pending []count
}

func (x *transaction) Execute(_ *bolt.SinkCall, row count) error {
	x.pending = append(x.pending, row)
	return nil
}

func (x *transaction) EndEpoch(_ *bolt.SinkCall, e bolt.Epoch) (err error) {
	time.Sleep(7 * ms)
	x.with(func() {
		if x.down {
			err = fmt.Errorf("the database is %w", bolt.ErrUnavailable)
			return
		}
		if e.Number > x.written[e.Writer] {
			for _, row := range x.pending {
				x.rows[row]++
			}
			x.written[e.Writer] = e.Number
		}
		x.pending = nil
	})
	return err
}

// from returns workers that go on from a checkpoint.
func storing(store checkpoint.Store, r checkpoint.Record, settings ...topology.Setting) cluster {
	return cluster{settings: settings, tune: func(cfg *engine.Config) { cfg.Store, cfg.From = store, r }}
}

func TestCountsStayExactFromTwoToFiveToThreeTasks(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		const keys, each = 1000, 30
		store, db := new(rig.Store), newDatabase()
		var record checkpoint.Record
		var emitted uint64
		for _, tasks := range []int{2, 5, 3} {
			r := storing(store, record).start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", tape{count: keys * each, partitions: 6, pause: 100 * ms, burst: 100}.spout, topology.Parallelism(tasks))
				topology.AddSink(b, "db", counter(b, in, keys, tasks).Shuffle(), db.sink, topology.Shadowed())
			})
			if tasks != 3 {
				time.Sleep(1550 * ms)
				r.HandOver()
			}
			figures := r.finish()
			require.Greater(t, figures.Ledger.Emitted, uint64(keys))
			assert.EqualValues(t, keys, r.component("count").Keys)
			emitted += figures.Ledger.Emitted
			record, _ = r.Committed()
			record = record.Ended(true)
		}
		assert.EqualValues(t, keys*each, emitted)
		db.requireCounts(t, keys, each)
	})
}

func TestRewindWritesEachResultOnceWhereverItIsStopped(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		lives := rapid.SliceOfN(rapid.IntRange(0, 450), 1, 5).Draw(rt, "lives")
		sizes := rapid.SliceOfN(rapid.IntRange(1, 3), 4*len(lives)+4, 4*len(lives)+4).Draw(rt, "sizes")
		store, db := new(rig.Store), newDatabase()
		var record checkpoint.Record
		var emitted uint64
		const keys, each = 7, 40
		onFakeClock(t, func(*testing.T) {
			for life := range len(lives) + 1 {
				size := sizes[4*life:]
				workers := storing(store, record, topology.Recovery(topology.Rewind), topology.EpochLength(50*ms), topology.Workers(size[0]))
				workers.networks = func(n int) []rig.Network { return rig.Memory(n, func(int, int, bool) time.Duration { return 3 * ms }) }
				r := workers.start(rt, func(b *topology.Builder) {
					in := topology.AddSpout(b, "in", tape{count: keys * each, partitions: 4, pause: 11 * ms, burst: 2}.spout, topology.Parallelism(size[1]))
					topology.AddSink(b, "db", counter(b, in, keys, size[2]).Shuffle(), db.sink, topology.Shadowed(), topology.Parallelism(size[3]))
				})
				if life < len(lives) {
					time.Sleep(time.Duration(lives[life]) * ms)
					r.Hold(true)
					r.Close()
				} else {
					r.finish()
				}
				if latest, books := r.Committed(); latest.Epoch > 0 {
					record, emitted = latest, emitted+books.Ledger.Complete
				}
			}
		})
		require.EqualValues(rt, keys*each, emitted, "each root counts once")
		db.requireCounts(rt, keys, each)
	})
}

func TestAnOutageOfTheSinkCostsNoData(t *testing.T) {
	for _, mode := range []topology.RecoveryMode{topology.Continue, topology.Rewind} {
		onFakeClock(t, func(t *testing.T) {
			db, log := newDatabase(), new(lines)
			db.down = true
			r := cluster{settings: []topology.Setting{topology.Recovery(mode)}, tune: log.tune}.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", tape{count: 5000, partitions: 1, pause: 10 * ms, burst: 10}.spout)
				topology.AddSink(b, "db", counter(b, in, 10, 2).Global(), db.sink, topology.ShadowedUpTo(1500))
			})
			time.Sleep(90 * time.Second)
			assert.Less(t, r.Snapshot().Ledger.Emitted, uint64(2000), "a full store pauses the source")
			db.with(func() { db.down = false })
			assert.EqualValues(t, 5000, r.finish().Ledger.Complete)
			db.requireCounts(t, 10, 500)
			require.Len(t, log.all(), 2, mode)
			assert.Contains(t, log.all()[0], "the database is unavailable")
			assert.Contains(t, log.all()[1], "works again")
		})
	}
}

func TestOnlyConfirmedCallsChangeState(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var seen journal[map[string]int]
		r := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", spout.Values(numbers(1000)...))
			topology.AddStateful(b, "keep", in.Global(), func(s *bolt.State[string, map[string]int]) bolt.Func[int, bolt.None] {
				return func(c *bolt.SinkCall, n int) error {
					sums := s.Get("sums")
					if sums == nil {
						sums = map[string]int{}
					}
					sums["calls"]++
					s.Set("sums", sums)
					switch {
					case n == 999:
						seen.add(sums)
					case n == 0:
						time.Sleep(time.Minute)
						s.Delete("sums")
					case n%100 == 10:
						return errors.New("failed")
					case n%100 == 20:
						s.Delete("sums")
						panic("failed")
					case n%100 == 30:
						c.Achieved(0.5)
					}
					return nil
				}
			}, topology.HangAfter(time.Second))
		})
		ledger := r.finish().Ledger
		assert.EqualValues(t, 21, ledger.Failed)
		assert.EqualValues(t, 10, ledger.Rejected)
		assert.Equal(t, []map[string]int{{"calls": 969}}, seen.all())
	})
}

func TestAKeyOfAnotherTaskFailsTheCall(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", spout.Values(numbers(100)...))
			topology.AddStateful(b, "keep", topology.ByKey(in, func(n int) int { return n }), func(s *bolt.State[int, bool]) bolt.Func[int, bolt.None] {
				return func(*bolt.SinkCall, int) error { s.Set(7, true); return nil }
			}, topology.Parallelism(2))
		})
		assert.InDelta(t, 50, r.finish().Ledger.Failed, 20)
		assert.Contains(t, r.component("keep").Errors[0], `the key ‹"7"› belongs to another task`)
	})
}

// acknowledging is a tape that is told of commits, and fails the first time.
type acknowledging struct {
	*tape
	told *journal[int64]
}

func (a acknowledging) Commit(_ context.Context, through spout.Positions) error {
	if a.told.add(through["0"]); len(a.told.all()) == 1 {
		return errors.New("the broker is away")
	}
	return nil
}

func TestASpoutAcknowledgesOnlyWhatHasCommittedAndPausesMeanwhile(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var told journal[int64]
		r := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", func() acknowledging {
				return acknowledging{tape{count: 100, partitions: 1, pause: time.Second, burst: 1}.spout(), &told}
			})
			topology.AddSink(b, "out", in.Shuffle(), discard)
		})
		r.Hold(true)
		time.Sleep(time.Minute)
		assert.Empty(t, told.all())
		assert.InDelta(t, 30, r.Snapshot().Ledger.Emitted, 1)
		r.Hold(false)
		assert.EqualValues(t, 100, r.finish().Ledger.Complete)
		all := told.all()
		assert.IsNonDecreasing(t, all)
		assert.EqualValues(t, 100, all[len(all)-1])
	})
}

// parts emits two aggregates at the end: one for all epochs, and one for those from the third on.
type parts struct{}

func (parts) Execute(_ *bolt.Call[int], n int) error {
	if n == 0 {
		return errors.New("failed")
	}
	return nil
}

func (parts) EndEpoch(c *bolt.Call[int], e bolt.Epoch) error {
	for _, first := range []int{1, 3} {
		if c.SpeakFor(uint64(first)); e.Last {
			c.Emit(first)
		}
	}
	return nil
}

func TestEachPartOfACallSpeaksForItsOwnEpochs(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var results journal[result]
		cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", paced{count: 4, every: 1100 * ms}.spout, topology.Guarantee(0))
			topology.AddSink(b, "out", topology.AddBolt(b, "parts", in.Global(), func() parts { return parts{} }).Global(),
				bolt.Of(func(c *bolt.SinkCall, first int) error {
					assert.EqualValues(t, first, c.FirstEpoch())
					results.add(result{Value: first, Level: c.Level()})
					return nil
				}), topology.Shadowed())
		}).finish()
		assert.Equal(t, []result{{Value: 1, Level: 0.75}, {Value: 3, Level: 1}}, results.all())
	})
}
