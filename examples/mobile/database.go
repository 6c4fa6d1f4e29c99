package main

import (
	"database/sql"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
	_ "modernc.org/sqlite"             // the driver "sqlite"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/sqlsink"
	"github.com/gale-stream/gale/examples/mobile/internal/milan"
	"github.com/gale-stream/gale/topology"
)

// database is where --db stores the results. The zero value is nowhere.
type database struct {
	dialect sqlsink.Dialect
	name    string
}

// parseDatabase does not repeat a URL in its error, since that may hold a password.
func parseDatabase(name string) (database, error) {
	switch scheme, _, isURL := strings.Cut(name, "://"); {
	case name == "":
		return database{}, nil
	case !isURL:
		return database{sqlsink.SQLite, name}, nil
	case scheme == "postgres" || scheme == "postgresql":
		return database{sqlsink.PostgreSQL, name}, nil
	}
	return database{}, gale.Usagef("--db must be the path of a SQLite file, or a URL that starts with postgres://")
}

func (d database) open() (*sql.DB, error) {
	if d.dialect == sqlsink.PostgreSQL {
		return sql.Open("pgx", d.name)
	}
	path, err := filepath.Abs(d.name)
	if err == nil {
		_, err = os.Stat(filepath.Dir(path))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", milan.Printable(d.name), withoutPath(err))
	}
	return sql.Open("sqlite", "file:"+url.PathEscape(path)) // a URI, so that a question mark is part of the name
}

// record is a row of the table: a cell's place in a ranking, or at rank 0 the total of all cells.
type record struct {
	Day, Activity string
	Rank, Cell    int64
	Value         float64
}

// add wires the components that store the counters' rankings.
func (d database) add(b *topology.Builder, counted topology.Input[piece], top int) {
	records := topology.AddBolt(b, "records", counted, func() *recorder { return &recorder{gathering{board: newBoard(top)}} }, movable)
	topology.AddSink(b, "database", records.Global(), sqlsink.New(sqlsink.Config[record]{
		Dialect: d.dialect, Table: "mobile_rankings", Level: "level", Open: d.open,
		Key: []sqlsink.Column[record]{
			sqlsink.Text("day", func(r record) string { return r.Day }),
			sqlsink.Text("activity", func(r record) string { return r.Activity }),
			sqlsink.Int("rank", func(r record) int64 { return r.Rank }),
		},
		Set: []sqlsink.Column[record]{
			sqlsink.Int("cell", func(r record) int64 { return r.Cell }),
			sqlsink.Float("value", func(r record) float64 { return r.Value }),
		},
	}), topology.Shadowed())
}

var _ bolt.Bolt[piece, record] = (*recorder)(nil)

// recorder merges the counters' rankings into records. They cover all that the pieces did.
type recorder struct{ pieces gathering }

func (r *recorder) Execute(c *bolt.Call[record], p piece) error {
	r.pieces.take(p, c.Epoch())
	return nil
}

func (r *recorder) EndEpoch(c *bolt.Call[record], _ bolt.Epoch) error {
	board := r.pieces.end()
	if board == nil {
		return nil
	}
	for _, day := range board.periods() {
		period := "overall"
		if day != overall {
			period = day.String()
		}
		for activity := range milan.Activity(milan.Activities) {
			ranking := board.ranking(day, activity)
			c.Emit(record{Day: period, Activity: activity.String(), Cell: -1, Value: ranking.Total.Float()})
			for i, e := range ranking.Top {
				if e.Cell > math.MaxInt64 {
					return fmt.Errorf("the cell %d is too large for an integer of the database", e.Cell)
				}
				c.Emit(record{Day: period, Activity: activity.String(), Rank: int64(i + 1), Cell: int64(e.Cell), Value: e.Sum.Float()})
			}
		}
	}
	return nil
}
