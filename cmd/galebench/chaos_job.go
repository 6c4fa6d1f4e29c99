package main

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"time"

	_ "modernc.org/sqlite" // the driver

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/sqlsink"
	"github.com/gale-stream/gale/spout/natsspout"
	"github.com/gale-stream/gale/topology"
)

const (
	chaosName    = "chaos"
	chaosWorkers = 2
)

// counted is an event, with how many of its key there have been up to it.
type counted struct{ Event, Key, Count int64 }

// buildChaos takes the URL of the stream, the database's file and the length of an epoch.
func buildChaos(args []string) (*topology.Topology, error) {
	epoch, err := time.ParseDuration(args[2])
	if err != nil {
		return nil, err
	}
	return topology.Build(chaosName, func(b *topology.Builder) { addCounting(b, args[0], args[1]) },
		topology.Workers(chaosWorkers), topology.EpochLength(epoch))
}

// addCounting only inserts, since an upsert would hide a row that is written twice.
func addCounting(b *topology.Builder, source, database string) {
	events := topology.AddSpout(b, "events", natsspout.JetStream(natsspout.JetStreamConfig[event]{
		URL: source, Stream: feedStream, Consumer: chaosName,
	}))
	counts := topology.AddStateful(b, "count", topology.ByKey(events, event.key), newEventCounter, topology.Parallelism(3))
	topology.AddSink(b, "table", counts.Global(), sqlsink.New(sqlsink.Config[counted]{
		Dialect: sqlsink.SQLite, Table: "counts",
		Open: func() (*sql.DB, error) { return sql.Open("sqlite", database) },
		Set: []sqlsink.Column[counted]{
			sqlsink.Int("event", func(c counted) int64 { return c.Event }),
			sqlsink.Int("key", func(c counted) int64 { return c.Key }),
			sqlsink.Int("count", func(c counted) int64 { return c.Count }),
		},
	}), topology.Shadowed())
}

func newEventCounter(counts *bolt.State[int64, int64]) bolt.Func[event, counted] {
	return func(c *bolt.Call[counted], e event) error {
		n := counts.Get(e.Key) + 1
		counts.Set(e.Key, n)
		c.Emit(counted{Event: e.Number, Key: e.Key, Count: n})
		return nil
	}
}

// countTable reads what the topology has written.
type countTable struct {
	*sql.DB
	path string
}

func openCounts(dir string) (t countTable, err error) {
	if t.path, err = filepath.Abs(filepath.Join(dir, "counts.db")); err != nil {
		return t, err
	}
	if t.DB, err = sql.Open("sqlite", t.path); err == nil {
		_, err = t.Exec("PRAGMA journal_mode = WAL") // so that reading does not hold the sink up
	}
	return t, err
}

// after returns the last row and the latest event among the rows after one, or zeros if there are none.
func (t countTable) after(ctx context.Context, row int64) (last, event int64, err error) {
	err = t.QueryRowContext(ctx, "SELECT coalesce(max(rowid), 0), coalesce(max(event), 0) FROM counts WHERE rowid > ?", row).Scan(&last, &event)
	return last, event, err
}

func (t countTable) rows(ctx context.Context) (all []counted, err error) {
	rows, err := t.QueryContext(ctx, "SELECT event, key, count FROM counts")
	if err != nil {
		return nil, err
	}
	defer rows.Close() //nolint:errcheck // Err has it.
	for rows.Next() {
		var c counted
		if err := rows.Scan(&c.Event, &c.Key, &c.Count); err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, rows.Err()
}

// compareCounts counts the events again, and returns how many rows are wrong, repeated or missing.
func compareCounts(rows []counted, seed uint64, events int64) (wrong int, first string) {
	note := func(format string, args ...any) {
		if wrong++; wrong == 1 {
			first = fmt.Sprintf(format, args...)
		}
	}
	want, counts := make([]counted, events+1), map[int64]int64{}
	for n := int64(1); n <= events; n++ {
		key := eventAt(seed, n).Key
		counts[key]++
		want[n] = counted{Event: n, Key: key, Count: counts[key]}
	}
	seen := make([]bool, events+1)
	for _, row := range rows {
		switch {
		case row.Event < 1 || row.Event > events:
			note("%+v was never published", row)
			continue
		case seen[row.Event]:
			note("event %d has another row", row.Event)
		case row != want[row.Event]:
			note("%+v should be %+v", row, want[row.Event])
		}
		seen[row.Event] = true
	}
	for n := int64(1); n <= events; n++ {
		if !seen[n] {
			note("event %d has no row", n)
		}
	}
	return wrong, first
}
