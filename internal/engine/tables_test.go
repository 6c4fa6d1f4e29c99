package engine_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/priority"
	"github.com/gale-stream/gale/topology"
)

// changelog is a spout that resumes. It emits the numbers below count, one in each period, and reports its lag until backlog
// of them are out. With follows, its input does not end.
type changelog struct {
	count, backlog int
	every          time.Duration
	follows        bool
	next           int
}

func (s changelog) spout() *changelog { return &s }

func (s *changelog) Resume(_ context.Context, from spout.Positions) error {
	s.next = int(from["changelog"])
	return nil
}

func (s *changelog) Next(c *spout.Call[int]) error {
	c.Lag("changelog", int64(max(s.backlog-s.next, 0)))
	var due <-chan time.Time
	switch {
	case s.next < s.count:
		due = time.After(s.every)
	case !s.follows:
		return io.EOF
	}
	select {
	case <-due:
		c.EmitAt(s.next, spout.Position{Partition: "changelog", Offset: int64(s.next)}, spout.Timing{})
		s.next++
	case <-c.Context().Done():
	}
	return nil
}

// serial is the number of a change. It has marshalling methods, so it is decoded in a deferred call.
type serial struct{ n int }

func (s serial) MarshalBinary() ([]byte, error) {
	if s.n < 0 {
		return nil, errors.New("it is negative")
	}
	return strconv.AppendInt(nil, int64(s.n), 10), nil
}

func (s *serial) UnmarshalBinary(data []byte) (err error) {
	s.n, err = strconv.Atoi(string(data))
	return err
}

const serials bolt.Table[int, serial] = "table"

// edit is what one change does to a key: it sets it to the change's number, deletes it, or fails.
type edit struct {
	key           int
	deletes, fail bool
}

// viewer records the table as it is at each tuple, and at the end.
type viewer struct {
	views, finals *journal[map[int]serial]
}

func (v viewer) Execute(c *bolt.SinkCall, _ int) error {
	v.views.add(maps.Collect(serials.All(c)))
	return nil
}

func (v viewer) EndEpoch(c *bolt.SinkCall, e bolt.Epoch) error {
	if e.Last {
		v.finals.add(maps.Collect(serials.All(c)))
	}
	return nil
}

func TestCopiesOfATableFollowItsChangesThroughDeaths(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		edits := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) edit {
			kind := rapid.IntRange(0, 9).Draw(t, "kind")
			return edit{key: rapid.IntRange(0, 7).Draw(t, "key"), deletes: kind > 6, fail: kind == 6}
		}), 10, 60).Draw(t, "edits")
		mode := rapid.SampledFrom([]topology.RecoveryMode{topology.Continue, topology.Rewind}).Draw(t, "recovery")
		tasks, backlog := rapid.IntRange(1, 4).Draw(t, "tasks"), rapid.IntRange(0, len(edits)).Draw(t, "backlog")
		placement := rapid.SliceOfN(rapid.IntRange(0, 2), 3+tasks, 3+tasks).Draw(t, "placement")
		victims := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 2), 1, 2), 0, 3).Draw(t, "victims")
		gap := time.Duration(rapid.IntRange(1, 150).Draw(t, "gap")) * ms

		rapid.SyncTest(t, func(t *rapid.T) {
			v := viewer{new(journal[map[int]serial]), new(journal[map[int]serial])}
			r := threeWorkers(new(rig.Store), placement, topology.Recovery(mode)).start(t, func(b *topology.Builder) {
				changes := topology.AddSpout(b, "changes", changelog{count: len(edits), backlog: backlog, every: 3 * ms}.spout)
				topology.AddTable(b, "table", changes, func(i int) (int, serial, bool) {
					if edits[i].fail {
						return edits[i].key, serial{-1}, true
					}
					return edits[i].key, serial{i}, !edits[i].deletes
				}, topology.LoadFirst())
				asks := topology.AddSpout(b, "asks", changelog{count: math.MaxInt, every: 5 * ms}.spout)
				topology.AddSink(b, "view", asks.RoundRobin(), func() viewer { return v }, topology.Reads(serials), topology.Parallelism(tasks))
			})
			defer r.Close()
			exact := true
			for _, dead := range victims {
				time.Sleep(gap)
				require.NoError(t, r.Kill(dead...))
				exact = mode == topology.Rewind
			}
			time.Sleep(300 * ms)
			r.Drain()
			require.NoError(t, r.Wait(context.Background()))
			require.Zero(t, r.Snapshot().Ledger.InFlight())

			rows := map[int]serial{}
			for _, w := range r.Workers() {
				require.NoError(t, engine.ReadState(w, "table", rows))
			}
			require.Equal(t, slices.Repeat([]map[int]serial{rows}, tasks), v.finals.all(), "each task's copy ends as the table does")
			require.NotEmpty(t, v.views.all(), "the other input flows")
			for key := 0; exact && key < 8; key++ {
				checkKey(t, key, edits, backlog, rows, v.views.all())
			}
		})
	})
}

// checkKey checks that a key ends with its last change, and that no view is older than the changes that were loaded first.
func checkKey(t *rapid.T, key int, edits []edit, backlog int, rows map[int]serial, views []map[int]serial) {
	// lastOf returns the latest of the first n changes that has taken effect, or -1.
	lastOf := func(n int) int {
		for i, e := range slices.Backward(edits[:n]) {
			if e.key == key && !e.fail {
				return i
			}
		}
		return -1
	}
	last := lastOf(len(edits))
	if row, ok := rows[key]; ok || last >= 0 && !edits[last].deletes {
		require.True(t, ok && row.n == last, "the key %d has %v, and its last change is %d", key, rows, last)
	}
	loaded := lastOf(backlog)
	deleted := loaded < 0 || slices.ContainsFunc(edits[loaded:], func(e edit) bool { return e.key == key && e.deletes })
	for _, view := range views {
		row, ok := view[key]
		require.True(t, ok && row.n >= loaded || !ok && deleted, "the key %d in %v is older than the change %d", key, view, loaded)
	}
}

func ownRow(n int) (int, serial, bool) { return n, serial{n}, true }

func TestAReplacementReadsNothingUntilItHasTheRowsThatNoCheckpointHas(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var sizes journal[int]
		c := threeWorkers(new(rig.Store), []int{0, 0, 2, 1})
		c.networks = func(n int) []rig.Network {
			return rig.Memory(n, func(from, _ int, _ bool) time.Duration { return []time.Duration{5 * ms, 0, 0}[from] }) // the table is far away
		}
		r := c.start(t, func(b *topology.Builder) {
			topology.AddTable(b, "table", topology.AddSpout(b, "changes", changelog{count: 100, backlog: 100, every: time.Microsecond}.spout), ownRow, topology.LoadFirst())
			asks := topology.AddSpout(b, "asks", changelog{count: math.MaxInt, every: 100 * time.Microsecond}.spout)
			topology.AddSink(b, "view", asks.Global(), bolt.Of(func(c *bolt.SinkCall, _ int) error {
				sizes.add(serials.Len(c))
				return nil
			}), topology.Reads(serials))
		})
		defer r.Close()
		r.Hold(true)
		r.until("the table is read", func() bool { return len(sizes.all()) > 0 })
		require.NoError(t, r.Kill(1))
		before := len(sizes.all())
		r.until("it is read again", func() bool { return len(sizes.all()) > before })
		assert.Equal(t, []int{100}, slices.Compact(sizes.all()))
	})
}

func TestTheFiguresSayWhichTableASpoutAwaits(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{}.start(t, func(b *topology.Builder) {
			changes := topology.AddSpout(b, "changes", changelog{count: 5, backlog: 5, every: time.Second, follows: true}.spout)
			topology.AddTable(b, "table", changes, ownRow, topology.LoadFirst())
			topology.AddSink(b, "view", topology.AddSpout(b, "asks", spout.Values(1)).Global(), discard, topology.Reads(serials))
			topology.AddSink(b, "other", topology.AddSpout(b, "unrelated", spout.Values(1)).Global(), discard)
		})
		time.Sleep(4 * time.Second)
		assert.Equal(t, "table", r.component("asks").Awaits)
		assert.Zero(t, r.component("view").Calls)
		assert.Equal(t, uint64(1), r.component("other").Calls)
		r.until("the table is loaded", func() bool { return r.component("view").Calls == 1 })
		assert.Empty(t, r.component("asks").Awaits)
		r.Drain()
		r.finish()
	})
}

func TestASpoutThatAwaitsATableIsNotIdle(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{}.start(t, func(b *topology.Builder) {
			timed := func(name string) topology.Stream[int] {
				numbers := topology.AddSpout(b, name, changelog{count: 100, every: time.Second}.spout)
				return topology.EventTime(numbers, func(n int) time.Time { return time.Unix(int64(n), 0) }, topology.Watermarks{})
			}
			topology.AddTable(b, "table", topology.AddSpout(b, "changes", changelog{backlog: 1, follows: true}.spout), ownRow, topology.LoadFirst())
			held := topology.AddBolt(b, "view", timed("held").Global(), pass[int](), topology.Reads(serials))
			topology.AddSink(b, "both", topology.Merge(held.Global(), timed("free").Global()), discard)
		})
		time.Sleep(time.Minute)
		assert.Zero(t, r.component("both").Watermark)
		r.Drain()
		r.finish()
	})
}

func TestAMissedChangeHaltsRatherThanWithholdAReadersResults(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{tune: func(cfg *engine.Config) { cfg.Store = new(rig.Store) }}.start(t, func(b *topology.Builder) {
			changes := topology.AddSpout(b, "changes", playlist{records: []int{1, 2, 3}}.spout)
			topology.AddTable(b, "table", changes, func(n int) (int, serial, bool) { return n, serial{2 - n}, true })
			asks := topology.AddSpout(b, "asks", playlist{records: ones(30, nil)}.spout)
			addResults(b, topology.AddBolt(b, "view", asks.Global(), pass[int](), topology.Reads(serials)), new(journal[result]))
		})
		halt, _ := r.halt(t)
		assert.Contains(t, halt.Text, `the record of "changes" at line 3: failed at "table"`)
	})
}

func TestAnUrgentChangeDoesNotOvertakeOthersOnItsWayToACopy(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		v := viewer{new(journal[map[int]serial]), new(journal[map[int]serial])}
		cluster{
			networks: slowLanes(50*ms, 0),
			tune:     func(cfg *engine.Config) { cfg.Placement = []int{0, 0, 0, 1} },
		}.start(t, func(b *topology.Builder) {
			changes := topology.AddSpout(b, "changes", changelog{count: 10, every: ms}.spout)
			topology.Prioritize(changes, priority.Func("odd", func(n int) int { return n % 2 }))
			topology.AddTable(b, "table", changes, ownRow)
			topology.AddSink(b, "view", topology.AddSpout(b, "asks", spout.Values(1)).Global(), func() viewer { return v }, topology.Reads(serials))
		}).finish()
		assert.Len(t, v.finals.all()[0], 10)
	})
}

func TestAMarkerThatOvertakesATablesChangesDoesNotEndItsLoading(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		v := viewer{new(journal[map[int]serial]), new(journal[map[int]serial])}
		r := cluster{
			networks: slowLanes(5*time.Second, 0),
			tune:     func(cfg *engine.Config) { cfg.Placement = []int{0, 0, 1, 1} },
		}.start(t, func(b *topology.Builder) {
			changes := topology.AddSpout(b, "changes", changelog{count: 10, backlog: 10, every: ms, follows: true}.spout)
			topology.AddTable(b, "table", changes, ownRow, topology.LoadFirst())
			asks := topology.AddSpout(b, "asks", spout.Values(1))
			topology.Prioritize(asks, priority.Func("all", func(int) int { return 1 }))
			topology.AddSink(b, "view", asks.Global(), func() viewer { return v }, topology.Reads(serials))
		})
		r.until("the table is loaded", func() bool { return len(v.views.all()) > 0 })
		assert.Len(t, v.views.all()[0], 10)
		r.Drain()
		r.finish()
	})
}
