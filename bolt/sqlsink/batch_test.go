package sqlsink

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/connector"
	_ "github.com/gale-stream/gale/internal/seeded"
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
	epoch := uint64(0)
	rapid.Check(t, func(t *rapid.T) {
		config := Config[tuple]{
			Dialect: SQLite, Level: "level",
			Key: []Column[tuple]{Text("a", func(v tuple) string { return v.A }), Text("b", func(v tuple) string { return v.B })},
			Set: []Column[tuple]{Int("last", func(v tuple) int64 { return v.Last })},
		}
		if rapid.Bool().Draw(t, "adds") {
			config.Add = []Column[tuple]{Int("n", func(v tuple) int64 { return v.N }), Float("f", func(v tuple) float64 { return float64(v.N) / 4 })}
		}
		open := func(name string) *table[tuple] {
			config.Table = name
			table, err := newTable(&config)
			require.NoError(t, err)
			require.NoError(t, table.ensure(t.Context(), conn))
			return table
		}
		combined, singly := open("combined"), open("singly")
		text, number := rapid.SampledFrom([]string{"", " ", "a", "a ", `", "`}), rapid.Int64Range(-9, 9)
		var items []connector.Item[row]
		for i := range rapid.IntRange(0, 30).Draw(t, "tuples") {
			r, err := singly.row(tuple{text.Draw(t, "a"), text.Draw(t, "b"), number.Draw(t, "last"), number.Draw(t, "n")}, rapid.Float64Range(0, 1).Draw(t, "level"))
			require.NoError(t, err)
			_, err = conn.ExecContext(t.Context(), singly.insert(1), r...)
			require.NoError(t, err)
			items = append(items, connector.Item[row]{Data: r, Index: i})
		}
		epoch++
		require.NoError(t, writeEpoch(t.Context(), conn, combined, connector.Key{Writer: "w", Epoch: epoch}, items))
		var differing int
		require.NoError(t, conn.QueryRowContext(t.Context(), `SELECT
			(SELECT count(*) FROM (SELECT * FROM singly EXCEPT SELECT * FROM combined)) +
			(SELECT count(*) FROM (SELECT * FROM combined EXCEPT SELECT * FROM singly))`).Scan(&differing))
		_, err := conn.ExecContext(t.Context(), "DROP TABLE singly; DROP TABLE combined")
		require.NoError(t, err)
		require.Zero(t, differing)
	})
}
