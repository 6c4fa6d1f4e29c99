package sqlsink_test

import (
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/sqlsink"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// writeAtLevel adds 1 to the word "a".
func (d database) writeAtLevel(t *testing.T, table string, level float64) {
	config := d.sums(table)
	config.Level = "level"
	require.NoError(t, connectors.Start(t, func(b *topology.Builder) {
		counts := topology.AddSpout(b, "counts", spout.Values(count{"a", 1}), topology.Guarantee(0.5))
		partial := topology.AddBolt(b, "partial", counts.Shuffle(), bolt.Of(func(c *bolt.Call[count], in count) error {
			c.Achieved(level)
			c.Emit(in)
			return nil
		}))
		topology.AddSink(b, "it", partial.Global(), sqlsink.New(config), topology.Shadowed())
	}).Wait())
}

// withAWithheldEpoch writes the words "whole" and "lacking", has an epoch of "lacking" and "absent" withheld,
// and then writes "absent".
func (d database) withAWithheldEpoch(t *testing.T, config sqlsink.Config[count]) {
	config.Level = "level"
	feed := make(chan []count, 1)
	run := connectors.Start(t, func(b *topology.Builder) {
		lists := topology.AddSpout(b, "lists", spout.Of(func(c *spout.Call[[]count]) error {
			select {
			case list, open := <-feed:
				if !open {
					return io.EOF
				}
				c.Emit(list)
			case <-c.Context().Done():
			}
			return nil
		}))
		// One root has both the tuples and the failure, so that they share an epoch.
		counts := topology.AddBolt(b, "split", lists.Shuffle(), bolt.FlatMap(func(list []count) ([]count, error) { return list, nil }))
		checked := topology.AddBolt(b, "check", counts.Shuffle(), bolt.Map(func(c count) (count, error) {
			if c.N == 0 {
				return c, errors.New("a bad count")
			}
			return c, nil
		}))
		topology.AddSink(b, "it", checked.Global(), sqlsink.New(config), topology.Shadowed())
	})
	feed <- []count{{"whole", 1}, {"lacking", 1}}
	localrun.Eventually(t, "the first epoch was released", func() bool { return run.Connector().Released == 2 })
	feed <- []count{{"lacking", 2}, {"absent", 2}, {"no\x00key", 2}, {}}
	localrun.Eventually(t, "the second was withheld", func() bool { return run.Connector().Withheld == 3 })
	feed <- []count{{"absent", 4}}
	close(feed)
	require.ErrorContains(t, run.Wait(), "withheld")
}

var levelTests = suite{
	"a sum keeps the lowest level": func(t *testing.T, d database) {
		for _, level := range []float64{0.75, 0.5, 1} {
			d.writeAtLevel(t, "levels", level)
		}
		assert.Equal(t, []string{"a 3 0.5"}, d.rows(t, "SELECT * FROM levels"))
	},
	"a sum that lacks a withheld epoch says so": func(t *testing.T, d database) {
		d.withAWithheldEpoch(t, d.sums("withheld_sums"))
		assert.Equal(t, []string{"absent 4 66", "lacking 1 0", "whole 1 100"},
			d.rows(t, "SELECT word, n, CAST(floor(level * 100) AS INTEGER) FROM withheld_sums ORDER BY word"))
	},
	"a row whose update was withheld says so until the next": func(t *testing.T, d database) {
		d.withAWithheldEpoch(t, sqlsink.Config[count]{Dialect: d.dialect, Open: d.open, Table: "withheld_updates", Key: word, Set: number})
		assert.Equal(t, []string{"absent 4 1", "lacking 1 0", "whole 1 1"}, d.rows(t, "SELECT * FROM withheld_updates ORDER BY word"))
	},
	"a sum that lacks a dead letter says so, unless a handler took it": func(t *testing.T, d database) {
		d.rows(t, "CREATE TABLE short (word TEXT PRIMARY KEY, n BIGINT CHECK (n < 10), level DOUBLE PRECISION)")
		config := d.sums("short")
		config.Level = "level"
		assert.Len(t, release(t, config, []count{{"a", 1}, {"a", 10}}), 1)
		assert.Equal(t, []string{"a 1 1"}, d.rows(t, "SELECT * FROM short"))
		require.Error(t, connectors.Release(t, sqlsink.New(config), "short", 2, count{"a", 10}, count{"b", 1}))
		assert.Equal(t, []string{"a 1 0.5", "b 1 0.5"}, d.rows(t, "SELECT * FROM short ORDER BY word"))
	},
}
