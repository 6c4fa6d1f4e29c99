package sqlsink

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/connector"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func TestAnEpochHasTheEffectOfItsTuplesOneByOne(t *testing.T) {
	type tuple struct {
		A, B    string
		Last, N int64
	}
	db, err := sql.Open("sqlite", ":memory:")
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	conn, err := db.Conn(t.Context())
	require.NoError(t, err)
	number := uint64(0)
	rapid.Check(t, func(t *rapid.T) {
		config := Config[tuple]{
			Dialect: SQLite, Level: "level",
			Key: []Column[tuple]{Text("a", func(v tuple) string { return v.A }), Text("b", func(v tuple) string { return v.B })},
			Set: []Column[tuple]{Int("last", func(v tuple) int64 { return v.Last })},
		}
		if rapid.Bool().Draw(t, "adds") {
			config.Add = []Column[tuple]{Int("n", func(v tuple) int64 { return v.N }), Float("f", func(v tuple) float64 { return float64(v.N) / 4 })}
		}
		collation := rapid.SampledFrom([]string{"BINARY", "NOCASE", "RTRIM"}).Draw(t, "collation")
		open := func(name string) *table[tuple] {
			config.Table = name
			table, err := newTable(&config)
			require.NoError(t, err)
			definition := strings.Replace(table.definition(), "TEXT", "TEXT COLLATE "+collation, 1)
			_, err = conn.ExecContext(t.Context(), "CREATE TABLE "+name+" ("+definition+")")
			require.NoError(t, err)
			require.NoError(t, table.ensure(t.Context(), conn))
			return table
		}
		combined, singly := open("combined"), open("singly")
		text, small := rapid.SampledFrom([]string{"", " ", "a", "A", "a ", `", "`}), rapid.Int64Range(-9, 9)
		var rows []row
		for range rapid.IntRange(0, 30).Draw(t, "tuples") {
			r, err := singly.row(tuple{text.Draw(t, "a"), text.Draw(t, "b"), small.Draw(t, "last"), small.Draw(t, "n")}, rapid.Float64Range(0, 1).Draw(t, "level"))
			require.NoError(t, err)
			_, err = conn.ExecContext(t.Context(), singly.insert(1)+singly.onConflict, r...)
			require.NoError(t, err)
			rows = append(rows, r)
		}
		number++
		l, err := combined.inspect(t.Context(), conn)
		require.NoError(t, err)
		e := epoch[tuple]{conn: conn, table: combined, layout: l, key: connector.Key{Writer: "w", Epoch: number}, rows: rows}
		_, err = e.write(t.Context())
		require.NoError(t, err)
		var differing int
		require.NoError(t, conn.QueryRowContext(t.Context(), `SELECT
			(SELECT count(*) FROM (SELECT * FROM singly EXCEPT SELECT * FROM combined)) +
			(SELECT count(*) FROM (SELECT * FROM combined EXCEPT SELECT * FROM singly))`).Scan(&differing))
		_, err = conn.ExecContext(t.Context(), "DROP TABLE singly; DROP TABLE combined")
		require.NoError(t, err)
		require.Zero(t, differing)
	})
}
