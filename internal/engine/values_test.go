package engine_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/perfguard"
	"github.com/gale-stream/gale/topology"
)

// floor is a number that cannot be marshalled if it is 13.
type floor int

func (f floor) MarshalBinary() ([]byte, error) {
	if f == 13 {
		return nil, errors.New("there is no such floor")
	}
	return []byte{byte(f)}, nil
}

func (f *floor) UnmarshalBinary(b []byte) error { *f = floor(b[0]); return nil }

func TestAValueThatCannotBeStoredFailsOnlyItsCall(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		store := new(rig.Store)
		var kept map[int]floor
		upTo := func(n int) func(*topology.Builder) {
			return func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", tape{count: n, partitions: 1, burst: 100}.spout)
				topology.AddStateful(b, "floors", in.Global(), func(s *bolt.State[int, floor]) bolt.Func[int, bolt.None] {
					return func(_ *bolt.SinkCall, n int) error {
						s.Set(-n, 0) // which the failure undoes
						s.Set(n, floor(n))
						kept = maps.Collect(s.All())
						return nil
					}
				})
			}
		}
		first := storing(store, checkpoint.Record{}).start(t, upTo(20))
		assert.EqualValues(t, 19, first.finish().Ledger.Complete)
		require.Len(t, first.component("floors").Errors, 1)
		assert.Contains(t, first.component("floors").Errors[0], `the value of the key ‹"13"› cannot be stored: marshalling engine_test.floor: there is no such floor`)

		assert.EqualValues(t, 1, storing(store, first.Latest().Ended(true).Without(nil)).start(t, upTo(21)).finish().Ledger.Complete)
		want := map[int]floor{}
		for _, n := range slices.Delete(numbers(21), 13, 14) {
			want[-n], want[n] = 0, floor(n)
		}
		assert.Equal(t, want, kept)
	})
}

// floors passes numbers on, at once or at the end of their epoch.
type floors struct {
	atEnd bool
	held  []int
}

func (f *floors) Execute(c *bolt.Call[floor], n int) error {
	if f.atEnd {
		f.held = append(f.held, n)
	} else {
		c.Emit(floor(n))
	}
	return nil
}

func (f *floors) EndEpoch(c *bolt.Call[floor], _ bolt.Epoch) error {
	for _, n := range f.held {
		c.Emit(floor(n))
	}
	f.held = nil
	return nil
}

func TestAResultThatCannotBeStoredLowersTheLevelAndStopsNoCheckpoint(t *testing.T) {
	for _, atEnd := range []bool{false, true} {
		onFakeClock(t, func(t *testing.T) {
			var results journal[result]
			// In one worker, only a checkpoint marshals the results.
			r := storing(new(rig.Store), checkpoint.Record{}, topology.Workers(1)).start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", tape{count: 20, partitions: 1, burst: 100}.spout, topology.Guarantee(0))
				out := topology.AddBolt(b, "floors", in.Global(), func() *floors { return &floors{atEnd: atEnd} })
				topology.AddSink(b, "out", out.Global(), bolt.Of(func(c *bolt.SinkCall, f floor) error {
					results.add(result{Value: int(f), Level: c.Level()})
					return nil
				}), topology.Shadowed())
			})
			r.finish()
			assert.Equal(t, []string{"the result cannot be stored in a checkpoint: marshalling engine_test.floor: there is no such floor"}, r.component("out").Errors)
			assert.Positive(t, r.Latest().Epoch)
			var got []int
			for _, result := range results.all() {
				got = append(got, result.Value)
				assert.LessOrEqual(t, result.Level, 0.95)
			}
			assert.Equal(t, slices.Delete(numbers(20), 13, 14), got)
		})
	}
}

// rowsInto makes a row of each of three numbers, for a shadowed sink.
func rowsInto[Row any](row func(int) Row, rows *journal[Row]) func(*topology.Builder) {
	return func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", tape{count: 3, partitions: 1, burst: 3}.spout)
		made := topology.AddBolt(b, "rows", in.Global(), bolt.Map(func(n int) (Row, error) { return row(n), nil }))
		topology.AddSink(b, "out", made.Global(), bolt.Each(func(r Row) error { rows.add(r); return nil }), topology.Shadowed())
	}
}

func TestUnreleasedResultsLoseAFieldOnlyOnRequest(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		type narrow struct{ Key int }
		store := new(rig.Store)
		first := storing(store, checkpoint.Record{}).start(t, rowsInto(func(n int) count { return count{n, 7} }, new(journal[count])))
		first.finish()
		crashed := first.Latest().Ended(false) // so that its results may not have been released

		var rows journal[narrow]
		build := rowsInto(func(int) narrow { return narrow{-1} }, &rows)
		built, err := topology.Build("test", build, topology.Workers(1))
		require.NoError(t, err)
		_, err = rig.Start((*engine.Program)(built), rig.Memory(1, nil), storing(store, crashed).tune)
		require.ErrorContains(t, err, `engine_test.narrow lacks the stored field "N"`)
		require.ErrorContains(t, err, "--drop-state out:N")

		storing(store, crashed.Without([]string{"out:N"})).start(t, build).finish()
		assert.Equal(t, []narrow{{0}, {1}, {2}}, rows.all())
	})
}

func TestTheOneHistoryOfFormat1CountsInLaterLevels(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		store := new(rig.Store)
		levelAfter := func(r checkpoint.Record, numbers int) (float64, checkpoint.Record) {
			var results journal[result]
			run := storing(store, r).start(t, totals(tape{count: numbers, partitions: 1, burst: 1}, &results))
			run.finish()
			require.Len(t, results.all(), numbers)
			return results.all()[0].Level, run.Latest().Ended(true).Without(nil)
		}
		_, record := levelAfter(checkpoint.Record{}, 3)

		// The index is written again as format 1 had it, by its library, with five roots missed.
		byName, err := record.Pieces(t.Context(), store)
		require.NoError(t, err)
		sink := &byName["out"][0]
		history := sink.Histories["in"]
		history.Recent[0] = history.Recent[0].Plus(perfguard.Tally{Roots: 5, Shortfall: 5})
		sink.History, sink.Histories = &perfguard.History{Last: history.Last, Recent: history.Recent}, nil
		format1, err := cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()
		require.NoError(t, err)
		data, err := format1.Marshal(map[string]any{"Format": 1, "Pieces": slices.Concat(slices.Collect(maps.Values(byName))...)})
		require.NoError(t, err)
		index, err := checkpoint.Write(t.Context(), store, record.Epoch, data)
		require.NoError(t, err)
		record.Indexes = []checkpoint.Object{index}

		level, record := levelAfter(record, 5)
		assert.InDelta(t, 5.0/10, level, 1e-9)
		level, _ = levelAfter(record, 15)
		assert.InDelta(t, 15.0/20, level, 1e-9, "it has gone on into format 2")
	})
}
