package sqlsink_test

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/sqlsink"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/topology"
)

type count struct {
	Word string
	N    int64
}

var (
	word   = []sqlsink.Column[count]{sqlsink.Text("word", func(c count) string { return c.Word })}
	number = []sqlsink.Column[count]{sqlsink.Int("n", func(c count) int64 { return c.N })}
)

type database struct {
	dialect        sqlsink.Dialect
	driver, source string
}

func (d database) open() (*sql.DB, error) { return sql.Open(d.driver, d.source) }

// sums adds counts up, so that any row which is lost or repeated shows.
func (d database) sums(table string) sqlsink.Config[count] {
	return sqlsink.Config[count]{Dialect: d.dialect, Open: d.open, Table: table, Key: word, Add: number}
}

// rows runs a statement, and returns its rows as text.
func (d database) rows(t *testing.T, query string) (lines []string) {
	t.Helper()
	db, err := d.open()
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	rows, err := db.QueryContext(t.Context(), query)
	require.NoError(t, err)
	names, err := rows.Columns()
	require.NoError(t, err)
	for rows.Next() {
		values, targets := make([]any, len(names)), make([]any, len(names))
		for i := range values {
			targets[i] = &values[i]
		}
		require.NoError(t, rows.Scan(targets...))
		line := fmt.Sprintln(values...)
		lines = append(lines, line[:len(line)-1])
	}
	require.NoError(t, rows.Err())
	return lines
}

// A suite holds tests by name. Each uses tables of its own.
type suite map[string]func(*testing.T, database)

func (d database) run(t *testing.T, suites ...suite) {
	for _, s := range suites {
		for name, test := range s {
			t.Run(name, func(t *testing.T) { test(t, d) })
		}
	}
}

// ones returns n counts of 1, for a number of words in turn.
func ones(n, words int) (counts []count) {
	for i := range n {
		counts = append(counts, count{fmt.Sprint("w", i%words), 1})
	}
	return counts
}

// eitherDialect holds the tests that SQLite and PostgreSQL both pass.
var eitherDialect = suite{
	"rows are appended, replaced or added to": func(t *testing.T, d database) {
		for table, c := range map[string]struct {
			key, set, add []sqlsink.Column[count]
			want          []string
		}{
			"appended": {set: append(word, number...), want: []string{"a 1", "a 3", "b 2"}},
			"replaced": {key: word, set: number, want: []string{"a 3", "b 2"}},
			"added":    {key: word, add: number, want: []string{"a 4", "b 2"}},
			"only_key": {key: append(word, number...), want: []string{"a 1", "a 3", "b 2"}},
		} {
			sink := sqlsink.New(sqlsink.Config[count]{Dialect: d.dialect, Open: d.open, Table: table, Key: c.key, Set: c.set, Add: c.add})
			require.NoError(t, connectors.Write(t, sink).End(count{"a", 1}, count{"b", 2}, count{"a", 3}))
			assert.Equal(t, c.want, d.rows(t, "SELECT word, n FROM "+table+" ORDER BY word, n"), table)
		}
	},
	"an epoch that is released again is skipped": func(t *testing.T, d database) {
		sink := sqlsink.New(d.sums("once"))
		for _, release := range []struct {
			writer string
			epoch  uint64
			n      int64
		}{{"x", 4, 1}, {"x", 7, 10}, {"x", 4, 1}, {"x", 7, 10}, {"y", 4, 100}} {
			require.NoError(t, connectors.Release(t, sink, release.writer, release.epoch, count{"a", release.n}))
		}
		assert.Equal(t, []string{"a 111"}, d.rows(t, "SELECT * FROM once"))
		assert.Equal(t, []string{"x 7", "y 4"}, d.rows(t, "SELECT * FROM gale_epochs_v1 WHERE writer IN ('x', 'y') ORDER BY writer"))
	},
	"several tasks create and share a table": func(t *testing.T, d database) {
		require.NoError(t, connectors.Write(t, sqlsink.New(d.sums("shared")), topology.Parallelism(3)).End(ones(3000, 1000)...))
		assert.Equal(t, []string{"1000 3 3"}, d.rows(t, "SELECT count(*), min(n), max(n) FROM shared"))
	},
	"a large epoch of few keys is combined": func(t *testing.T, d database) {
		require.NoError(t, connectors.Release(t, sqlsink.New(d.sums("hot")), "hot", 1, ones(30_000, 3)...))
		assert.Equal(t, []string{"3 10000 10000"}, d.rows(t, "SELECT count(*), min(n), max(n) FROM hot"))
	},
	"a bad tuple does not take the others of its key with it": func(t *testing.T, d database) {
		d.rows(t, "CREATE TABLE capped (word TEXT PRIMARY KEY, n BIGINT CHECK (n BETWEEN 0 AND 100))")
		var dead localrun.List[count]
		config := d.sums("capped")
		config.DeadLetter = dead.DeadLetter
		huge := count{"a", math.MaxInt64}
		require.NoError(t, connectors.Release(t, sqlsink.New(config), "capped", 1, count{"a", 1}, huge, count{"b", 5}, huge, count{"a", 2}))
		assert.Equal(t, []count{huge, huge}, dead.Values())
		assert.Equal(t, []string{"a 3", "b 5"}, d.rows(t, "SELECT * FROM capped ORDER BY word"))
	},
	"names and values stay text": func(t *testing.T, d database) {
		config := d.sums(`O'Neil's "best"; -- ?`)
		config.Key = []sqlsink.Column[count]{sqlsink.Text(`100% "wörd" $1 %s`, func(c count) string { return c.Word })}
		config.Level = "order"
		text := `it's "here"; -- $1 ? \ 語`
		require.NoError(t, connectors.Write(t, sqlsink.New(config)).End(count{text, 1}, count{text, 2}))
		assert.Equal(t, []string{text + " 3 1"}, d.rows(t, `SELECT "100% ""wörd"" $1 %s", n, "order" FROM "O'Neil's ""best""; -- ?"`))
	},
	"each kind of column": func(t *testing.T, d database) {
		at := time.Date(2013, 11, 1, 1, 0, 0, 0, time.FixedZone("", 3600))
		require.NoError(t, connectors.Write(t, sqlsink.New(sqlsink.Config[int]{
			Dialect: d.dialect, Open: d.open, Table: "kinds",
			Set: []sqlsink.Column[int]{
				sqlsink.Int("i", func(int) int64 { return math.MinInt64 }),
				sqlsink.Float("f", func(int) float64 { return 0.1 }),
				sqlsink.Bytes("empty", func(int) []byte { return nil }),
				sqlsink.Bytes("bytes", func(int) []byte { return []byte{0, 255} }),
				sqlsink.Value("nothing", "VARCHAR(8)", func(int) sql.Null[string] { return sql.Null[string]{} }),
				sqlsink.Value("seven", "INTEGER", func(int) sql.Null[int] { return sql.Null[int]{V: 7, Valid: true} }),
				sqlsink.Bool("b", func(int) bool { return true }),
				sqlsink.Time("t", func(int) time.Time { return at }),
			},
		})).End(1))
		assert.Equal(t, []string{"-9223372036854775808 0.1 [] [0 255] <nil> 7"},
			d.rows(t, `SELECT i, f, empty, bytes, "nothing", seven FROM kinds WHERE b AND t = '2013-11-01T00:00:00.000000000Z'`))
	},
	"bad rows go to dead letters": func(t *testing.T, d database) {
		d.rows(t, "CREATE TABLE checked (word TEXT PRIMARY KEY, n BIGINT CHECK (n > 0))")
		var dead localrun.List[count]
		config := d.sums("checked")
		config.DeadLetter = dead.DeadLetter
		config.Add = []sqlsink.Column[count]{sqlsink.Int("n", func(c count) int64 { return 1 / c.N })}
		counts := ones(1000, 1000)
		counts[0].N, counts[1].N, counts[500].N, counts[999].N = -1, -1, 0, -1
		w := connectors.Write(t, sqlsink.New(config))
		require.NoError(t, w.End(counts...))
		assert.ElementsMatch(t, []count{counts[0], counts[1], counts[500], counts[999]}, dead.Values())
		assert.EqualValues(t, 4, w.Connector().Counters["dead_letters"])
		assert.Equal(t, []string{"996 1"}, d.rows(t, "SELECT count(*), max(n) FROM checked"))
	},
	"bad rows with no handler are an error, after the good ones": func(t *testing.T, d database) {
		d.rows(t, "CREATE TABLE strict (word TEXT PRIMARY KEY, n BIGINT CONSTRAINT positive CHECK (n > 0))")
		config := d.sums("strict")
		err := connectors.Release(t, sqlsink.New(config), "strict", 1, count{"a", 1}, count{"b", -1}, count{"c", 1})
		assert.ErrorContains(t, err, "1 of 3 tuples can never be written")
		assert.ErrorContains(t, err, "positive")
		config.DeadLetter = func(count, error) error { return fmt.Errorf("its file is full: %w", bolt.ErrUnavailable) }
		assert.ErrorContains(t, connectors.Write(t, sqlsink.New(config)).End(count{"d", -1}, count{"e", 1}), "its file is full")
		assert.Equal(t, []string{"a", "c", "e"}, d.rows(t, "SELECT word FROM strict ORDER BY word"))
	},
	"a table that does not fit is refused at the start": func(t *testing.T, d database) {
		for table, columns := range map[string]string{"no_key": "word TEXT, n BIGINT", "no_column": "word TEXT PRIMARY KEY"} {
			d.rows(t, "CREATE TABLE "+table+" ("+columns+")")
			assert.ErrorContains(t, connectors.Write(t, sqlsink.New(d.sums(table))).End(), `the table "`+table+`" does not fit the sink`)
		}
	},
	"rows wait while a table does not fit": func(t *testing.T, d database) {
		d.rows(t, "CREATE TABLE altered (word TEXT PRIMARY KEY, n BIGINT)")
		w := connectors.Write(t, sqlsink.New(d.sums("altered")))
		w.Send(count{"a", 1})
		localrun.Eventually(t, "a row was written", func() bool { return len(d.rows(t, "SELECT * FROM altered")) == 1 })
		d.rows(t, "ALTER TABLE altered RENAME COLUMN n TO m")
		w.Send(count{"a", 2})
		w.AwaitLog(connectors.OutageBegins)
		d.rows(t, "ALTER TABLE altered RENAME COLUMN m TO n")
		require.NoError(t, w.End())
		assert.Equal(t, []string{"a 3"}, d.rows(t, "SELECT * FROM altered"))
	},
}

func newSQLite(t *testing.T, busyMillis int) database {
	return database{sqlsink.SQLite, "sqlite", fmt.Sprintf("%s?_pragma=busy_timeout(%d)&_pragma=foreign_keys(1)&_pragma=synchronous(off)", filepath.Join(t.TempDir(), "test.db"), busyMillis)}
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	newSQLite(t, 30_000).run(t, eitherDialect, blameTests, valueTests, levelTests, sqliteBlameTests, sqliteValueTests)
}

func TestALockedSQLiteFileCostsNoData(t *testing.T) {
	t.Parallel()
	d := newSQLite(t, 10)
	w := connectors.Write(t, sqlsink.New(d.sums("sums")))
	w.Send(ones(100, 10)...)
	localrun.Eventually(t, "the sink was open", func() bool { return w.Connector().Released > 0 })
	db, err := d.open()
	require.NoError(t, err)
	db.SetMaxOpenConns(1)
	localrun.Eventually(t, "the file was locked", func() bool {
		_, err := db.ExecContext(t.Context(), "BEGIN EXCLUSIVE")
		return err == nil
	})
	w.Send(ones(100, 10)...)
	w.AwaitLog("locked")
	require.NoError(t, db.Close())
	require.NoError(t, w.End(ones(100, 10)...))
	assert.Equal(t, []string{"10 30 30"}, d.rows(t, "SELECT count(*), min(n), max(n) FROM sums"))
	assert.Len(t, w.Logged(connectors.OutageBegins), 1)
}

func TestBadConfigsAreRefused(t *testing.T) {
	t.Parallel()
	type config = sqlsink.Config[count]
	for want, spoil := range map[string]func(*config){
		"needs a Dialect":       func(c *config) { c.Dialect = 0 },
		"set Open":              func(c *config) { c.Open = nil },
		"no such driver":        func(c *config) { c.Open = func() (*sql.DB, error) { return nil, errors.New("no such driver") } },
		"table has no name":     func(c *config) { c.Table = "" },
		"is not text":           func(c *config) { c.Table = "a\x00b" },
		"63 bytes":              func(c *config) { c.Dialect, c.Level = sqlsink.PostgreSQL, fmt.Sprintf("%064d", 1) },
		"has 0 columns":         func(c *config) { c.Key, c.Add = nil, nil },
		"but no Key":            func(c *config) { c.Key = nil },
		"only Add columns":      func(c *config) { c.Key, c.Add = number, word },
		`two columns named "n"`: func(c *config) { c.Level = "n" },
		"give one such as": func(c *config) {
			c.Set = append(c.Set, sqlsink.Value("v", "TEXT, w TEXT", func(count) sql.NullBool { return sql.NullBool{} }))
		},
		"unable to open": func(c *config) {
			c.Open = database{driver: "sqlite", source: filepath.Join(t.TempDir(), "no", "such.db")}.open
		},
	} {
		c := newSQLite(t, 0).sums("sums")
		spoil(&c)
		assert.ErrorContains(t, connectors.Write(t, sqlsink.New(c)).End(), want)
	}
}
