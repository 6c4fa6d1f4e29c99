package running

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/sqlsink"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

func inBothModes(t *testing.T, test func(t *testing.T, h *topotest.Harness, eachTuple bool)) {
	for name, eachTuple := range map[string]bool{"each epoch": false, "each tuple": true} {
		t.Run(name, func(t *testing.T) {
			topotest.Run(t, func(t *testing.T, h *topotest.Harness) { test(t, h, eachTuple) })
		})
	}
}

func TestAChangeCoversAllEpochsSoFar(t *testing.T) {
	inBothModes(t, func(t *testing.T, h *topotest.Harness, eachTuple bool) {
		x := newBench(h, highest, eachTuple)
		h.Start(x.build())
		for _, v := range []tuple{{Score: 1}, {Score: 9, Fails: true}, {Score: 1}, {Score: 2}} {
			x.Send(v)
			h.Checkpoint()
		}
		assert.Equal(t, []topotest.Result[Change[int, int]]{
			{Value: Change[int, int]{Value: 1, First: true}, Level: 1},
			{Value: Change[int, int]{Value: 2, Previous: 1}, Level: 0.75, Withheld: true},
		}, x.Results())
	})
}

func TestASpoutThatHasChangedNothingYetStillLowersTheLevel(t *testing.T) {
	inBothModes(t, func(t *testing.T, h *topotest.Harness, eachTuple bool) {
		first, second, tap := topotest.NewFeed[tuple](h), topotest.NewFeed[tuple](h), topotest.NewTap[Change[int, int64]]()
		h.Start(func(b *topology.Builder) {
			both := topology.Merge(topology.AddSpout(b, "first", first.Spout).Global(), topology.AddSpout(b, "second", second.Spout).Global())
			in := ByKey(topology.AddBolt(b, "both", both, bolt.Map(func(v tuple) (tuple, error) { return v.sound(), nil })), tuple.key)
			in.eachTuple = eachTuple
			topology.AddSink(b, "tap", distinct(b, in).Global(), tap.Sink, topology.Shadowed())
		})
		first.Send(tuple{ID: 1})
		h.Checkpoint()
		second.Send(tuple{ID: 1}, tuple{ID: 2, Fails: true})
		h.Checkpoint()
		first.Send(tuple{ID: 3})
		h.Checkpoint()
		require.Len(t, tap.Results(), 2)
		assert.Equal(t, 0.5, tap.Results()[1].Level)
	})
}

func TestUnderContinueChangesGoOnFromTheCheckpointAtALowerLevel(t *testing.T) {
	inBothModes(t, func(t *testing.T, h *topotest.Harness, eachTuple bool) {
		x := newBench(h, count, eachTuple)
		h.Start(x.build(), topology.Workers(3), topology.Recovery(topology.Continue))
		x.Send(tuple{})
		h.Checkpoint()
		x.Send(tuple{}, tuple{})
		h.Kill(h.WorkerOf("running", 0))
		x.Send(tuple{})
		h.Drain()
		last := x.Results()[len(x.Results())-1]
		assert.Equal(t, Change[int, int64]{Value: 2, Previous: 1}, last.Value)
		assert.LessOrEqual(t, last.Level, 0.5)
	})
}

func TestAKeyThatHasExpiredStartsAgain(t *testing.T) {
	inBothModes(t, func(t *testing.T, h *topotest.Harness, eachTuple bool) {
		x := newBench(h, count, eachTuple)
		h.Start(x.build(topology.ExpireAfter(time.Minute)))
		for _, quiet := range []time.Duration{50 * time.Second, 70 * time.Second, 70 * time.Second} {
			x.Send(tuple{})
			h.Advance(quiet)
		}
		assert.Equal(t, []Change[int, int64]{{Value: 1, First: true}, {Value: 2, Previous: 1}, {Value: 1, First: true}}, x.Values())
		assert.Empty(t, topotest.StateOf[int, cell[int64, int64]](h, "running").All())
	})
}

func TestAKeyExpiresByEventTime(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, tap := topotest.NewFeed[tuple](h), topotest.NewTap[Change[int, int64]]()
		h.Start(func(b *topology.Builder) {
			tuples := topology.AddSpout(b, "tuples", feed.Spout)
			topology.EventTime(tuples, func(v tuple) time.Time { return time.Unix(int64(v.Serial), 0) }, topology.Watermarks{})
			topology.AddSink(b, "tap", count(b, ByKey(tuples, tuple.key), topology.ExpireAfterEventTime(time.Minute)).Global(), tap.Sink)
		})
		for _, v := range []tuple{{Serial: 1}, {Serial: 2}, {Key: 1, Serial: 200}, {Serial: 201}} {
			feed.Send(v, v)
			h.Advance(2 * time.Minute)
		}
		assert.Equal(t, []Change[int, int64]{
			{Value: 2, First: true}, {Value: 4, Previous: 2}, {Key: 1, Value: 2, First: true}, {Value: 2, First: true},
		}, tap.Values())
	})
}

func TestAKeyThatExpiresWithinItsEpochIsReported(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		x := newBench(h, count, false)
		h.Start(x.build(topology.ExpireAfter(time.Millisecond)), topology.Recovery(topology.Continue))
		x.Send(tuple{Key: 7})
		h.Advance(2 * time.Second)
		require.Len(t, h.Errors()["running"], 1)
		assert.Contains(t, h.Errors()["running"][0], "the key \"7\" expired before its change was emitted")
	})
}

func TestAKeyWhoseSummaryFailedComesBackWithItsNextTuple(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		x := newBench(h, func(b *topology.Builder, in Input[int, tuple], _ ...topology.BoltOption) topology.Stream[Change[int, int]] {
			return Summarize(b, "running", in, func(sum int, v tuple) int { return sum + v.Score }, func(sum int) int { return 12 / sum })
		}, false)
		h.Start(x.build(), topology.Recovery(topology.Continue))
		for _, score := range []int{2, -2, 3} {
			x.Send(tuple{Score: score})
			h.Checkpoint()
		}
		require.Len(t, x.Results(), 2)
		assert.Equal(t, Change[int, int]{Value: 4, Previous: 6}, x.Results()[1].Value)
	})
}

func TestAnEmittedAggregateIsNotChangedByLaterTuples(t *testing.T) {
	var got []Change[struct{}, map[int]int]
	built, err := topology.Build("test", func(b *topology.Builder) {
		in := Global(topology.AddSpout(b, "tuples", spout.Values(tuple{}, tuple{}, tuple{}))).EachTuple()
		topology.AddSink(b, "keep", Aggregate(b, "running", in, tally).Global(), bolt.Each(func(c Change[struct{}, map[int]int]) error {
			got = append(got, c)
			return nil
		}))
	})
	require.NoError(t, err)
	_, err = gale.Run(t.Context(), built)
	require.NoError(t, err)
	assert.Equal(t, []Change[struct{}, map[int]int]{
		{Value: map[int]int{0: 1}, First: true}, {Value: map[int]int{0: 2}, Previous: map[int]int{0: 1}}, {Value: map[int]int{0: 3}, Previous: map[int]int{0: 2}},
	}, got)
}

func TestChangesKeepATableUpToDate(t *testing.T) {
	type change = Change[int, int64]
	path, dir := filepath.Join(t.TempDir(), "counts.db"), t.TempDir()
	open := func() (*sql.DB, error) { return sql.Open("sqlite", path) }
	for range 2 {
		built, err := topology.Build("test", func(b *topology.Builder) {
			tuples := topology.AddSpout(b, "tuples", spout.Values(tuple{Key: 1}, tuple{Key: 2}, tuple{Key: 1}))
			counts := count(b, ByKey(tuples, tuple.key).EachTuple())
			topology.AddSink(b, "store", counts.Global(), sqlsink.New(sqlsink.Config[change]{
				Dialect: sqlsink.SQLite, Open: open, Table: "counts", Level: "level",
				Key: []sqlsink.Column[change]{sqlsink.Int("id", func(c change) int64 { return int64(c.Key) })},
				Set: []sqlsink.Column[change]{sqlsink.Int("n", func(c change) int64 { return c.Value })},
			}), topology.Shadowed())
		})
		require.NoError(t, err)
		_, err = gale.Run(t.Context(), built, gale.StateIn(dir))
		require.NoError(t, err)
	}
	db, err := open()
	require.NoError(t, err)
	defer func() { assert.NoError(t, db.Close()) }()
	var rows string
	require.NoError(t, db.QueryRowContext(t.Context(), "SELECT group_concat(id || ':' || n || '@' || level, ' ' ORDER BY id) FROM counts").Scan(&rows))
	assert.Equal(t, "1:4@1.0 2:2@1.0", rows)
}

func overValues[V any](aggregate aggregator[V], opts ...topology.BoltOption) (*topology.Topology, error) {
	return topology.Build("test", func(b *topology.Builder) {
		in := ByKey(topology.AddSpout(b, "tuples", spout.Values(tuple{})), tuple.key)
		topology.AddSink(b, "out", aggregate(b, in, opts...).Global(), bolt.Each(func(Change[int, V]) error { return nil }))
	})
}

func TestARankingOfAnotherLengthIsRefused(t *testing.T) {
	dir := t.TempDir()
	run := func(n int) error {
		built, err := overValues(top(n))
		require.NoError(t, err)
		_, err = gale.Run(context.Background(), built, gale.StateIn(dir))
		return err
	}
	require.NoError(t, errors.Join(run(3), run(3)))
	assert.ErrorContains(t, run(5), "it holds the top 3 of each key, and this version has the top 5 of each key")
}

func TestMistakesAreRefused(t *testing.T) {
	_, err := topology.Build("test", func(b *topology.Builder) {
		in := ByKey(topology.AddSpout(b, "tuples", spout.Values(tuple{})), tuple.key)
		Summarize[int, tuple, int, int](b, "a", in, nil, nil)
		Distinct[int, int](b, "b", in, nil)
		Leaders[int, int](b, "c", in, 0, nil, nil)
	})
	for _, problem := range []string{"add function is nil", "summary function is nil", "value function is nil", "id function is nil", "compare function is nil", "would rank 0 tuples"} {
		assert.ErrorContains(t, err, problem)
	}
	_, err = overValues(distinct, topology.ExpireAfter(time.Hour))
	assert.ErrorContains(t, err, "entries would expire one by one")
	_, err = overValues(leaders, topology.ExpireAfter(time.Hour))
	assert.ErrorContains(t, err, "entries would expire one by one")
}
