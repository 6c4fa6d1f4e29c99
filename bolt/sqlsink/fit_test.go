package sqlsink_test

import (
	"database/sql"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt/sqlsink"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
)

func itself[T any](v T) T { return v }

var (
	floats   = []sqlsink.Column[float64]{sqlsink.Float("v", itself[float64])}
	integers = []sqlsink.Column[int64]{sqlsink.Int("v", itself[int64])}
	texts    = []sqlsink.Column[string]{sqlsink.Text("v", itself[string])}
	times    = []sqlsink.Column[time.Time]{sqlsink.Time("v", itself[time.Time])}
	decimals = []sqlsink.Column[string]{sqlsink.Value("v", "NUMERIC", func(s string) sql.NullString { return sql.NullString{String: s, Valid: true} })}

	ten  = time.Date(2026, 6, 1, 10, 0, 0, 0, time.UTC)
	rome = time.FixedZone("", 7200)
)

// stores checks that a column of a type keeps one value as want, and refuses the others.
func stores[T any](t *testing.T, d database, sqlType string, column []sqlsink.Column[T], good T, want string, bad ...T) {
	t.Helper()
	table := fmt.Sprintf("%s of %T %x", sqlType, good, want[:min(len(want), 4)])
	d.rows(t, `CREATE TABLE "`+table+`" (v `+sqlType+")")
	dead := release(t, sqlsink.Config[T]{Dialect: d.dialect, Open: d.open, Table: table, Set: column}, append(bad, good))
	assert.Equal(t, fmt.Sprint(bad), fmt.Sprint(dead), table)
	assert.Equal(t, []string{want}, d.rows(t, `SELECT CAST(v AS TEXT) FROM "`+table+`"`), table)
}

// total returns the config of a table with one row, to which values are added.
func total[T any](d database, table string, column []sqlsink.Column[T]) sqlsink.Config[T] {
	return sqlsink.Config[T]{
		Dialect: d.dialect, Open: d.open, Table: table,
		Key: []sqlsink.Column[T]{sqlsink.Text("k", func(T) string { return "k" })}, Add: column,
	}
}

// lastWins writes two spellings of a key in turn, with other keys in between.
func (d database) lastWins(t *testing.T, table, one, other string, between ...count) {
	t.Helper()
	config := sqlsink.Config[count]{Dialect: d.dialect, Open: d.open, Table: table, Key: word, Set: number}
	for i, spellings := range [][2]string{{one, other}, {other, one}} {
		counts := append([]count{{spellings[0], 2}, {spellings[1], 3}}, between...)
		require.NoError(t, connectors.Release(t, sqlsink.New(config), table, uint64(i+1), append(counts, count{spellings[0], 4})...))
		assert.Equal(t, []string{"4"}, d.rows(t, "SELECT n FROM "+table+" WHERE n > 1"), table)
	}
}

var valueTests = suite{
	"no value wipes out a total": func(t *testing.T, d database) {
		const huge = math.MaxFloat64
		dead := release(t, total(d, "float_total", floats), []float64{1, math.NaN(), math.Inf(1), 2}, []float64{huge, huge}, []float64{huge})
		assert.Equal(t, fmt.Sprint([]float64{math.NaN(), math.Inf(1), huge, huge}), fmt.Sprint(dead))
		assert.Equal(t, []string{fmt.Sprint(huge)}, d.rows(t, "SELECT v FROM float_total"))

		assert.Equal(t, []int64{math.MaxInt64}, release(t, total(d, "int_total", integers), []int64{5}, []int64{math.MaxInt64}, []int64{1}))
		assert.Equal(t, []string{"6"}, d.rows(t, "SELECT v FROM int_total"))
	},
	"a total is not kept as text": func(t *testing.T, d database) {
		d.rows(t, "CREATE TABLE text_total (k TEXT PRIMARY KEY, v TEXT)")
		assert.ErrorContains(t, connectors.Write(t, sqlsink.New(total(d, "text_total", floats))).End(), "does not fit the sink")
	},
}

var sqliteValueTests = suite{
	"no affinity changes a value": func(t *testing.T, d database) {
		stores(t, d, "REAL", floats, 0.5, "0.5", math.NaN())
		stores(t, d, "INTEGER", floats, 19.99, "19.99")
		stores(t, d, "TEXT", floats, math.Nextafter(0.3, 1), "0.30000000000000004")
		stores(t, d, "REAL", integers, 7, "7.0", 1<<53+1)
		stores(t, d, "STRING", texts, "7a", "7a", "007", "1.10", " 7", "12e45678", "12345678901234567890")
		stores(t, d, "INTEGER", texts, "7", "7", "+7")
		stores(t, d, "DECIMAL(30,2)", decimals, "1.50", "1.5", "12345678901234567.89", "1e999")
	},
	"the last update wins by the database's idea of a key": func(t *testing.T, d database) {
		d.rows(t, "CREATE TABLE caseless (word TEXT COLLATE NOCASE PRIMARY KEY, n BIGINT)")
		d.lastWins(t, "caseless", "ann", "Ann", ones(300, 300)...)
	},
}

var postgresValueTests = suite{
	"no type changes a value": func(t *testing.T, d database) {
		d.rows(t, "CREATE DOMAIN cents AS NUMERIC(8,2)")
		d.rows(t, "CREATE DOMAIN price AS cents")
		stores(t, d, "bigint", floats, 20, "20", 19.99, math.NaN(), 1<<63)
		stores(t, d, "real", floats, 0.1, "0.1", 16777217, 1e300)
		stores(t, d, "price", floats, 19.99, "19.99", 19.999)
		stores(t, d, "numeric", floats, 1e-20, "0.00000000000000000001")
		stores(t, d, "float8", floats, math.NaN(), "NaN")
		stores(t, d, "float8", integers, 7, "7", 1<<53+1)
		stores(t, d, "numeric(5,-2)", integers, 1200, "1200", 1234)
		stores(t, d, "numeric(8,2)", decimals, "1.500", "1.50", "1.505")
		stores(t, d, "integer", texts, "7", "7", "007", "seven")
		stores(t, d, "varchar(2)", texts, "語語", "語語", "ab ")
		stores(t, d, "name", texts, "a", "a", fmt.Sprintf("%064d", 1))
		stores(t, d, "timestamp", times, ten.In(rome).Add(1001), "2026-06-01 10:00:00.000001")
		stores(t, d, "timestamp", texts, "2026-06-01T12:00:00+02:00", "2026-06-01 10:00:00")
		stores(t, d, "timestamp(0)", times, ten, "2026-06-01 10:00:00", ten.Add(600*time.Millisecond))
		stores(t, d, "date", times, time.Date(2026, 6, 1, 0, 0, 0, 0, rome), "2026-06-01", ten)
	},
	"decimals are added exactly": func(t *testing.T, d database) {
		d.rows(t, "CREATE TABLE exact_total (k TEXT PRIMARY KEY, v NUMERIC)")
		assert.Empty(t, release(t, total(d, "exact_total", floats), []float64{0.1, 0.2}))
		assert.Equal(t, []string{"0.3"}, d.rows(t, "SELECT v FROM exact_total"))
	},
	"a total is not kept in 32 bits": func(t *testing.T, d database) {
		d.rows(t, "CREATE TABLE real_total (k TEXT PRIMARY KEY, v REAL)")
		assert.ErrorContains(t, connectors.Write(t, sqlsink.New(total(d, "real_total", floats))).End(), `the column "v" is real`)
	},
	"a column's type may be altered while the sink runs": func(t *testing.T, d database) {
		d.rows(t, "CREATE TABLE retyped (k TEXT PRIMARY KEY, v BIGINT)")
		w := connectors.Write(t, sqlsink.New(total(d, "retyped", floats)))
		w.Send(1)
		localrun.Eventually(t, "a row was written", func() bool { return len(d.rows(t, "SELECT * FROM retyped")) == 1 })
		d.rows(t, "ALTER TABLE retyped ALTER v TYPE float8")
		require.NoError(t, w.End(0.5))
		assert.Equal(t, []string{"k 1.5"}, d.rows(t, "SELECT * FROM retyped"))
	},
	"a level is rounded down": func(t *testing.T, d database) {
		for sqlType, want := range map[string]string{"numeric(3,2)": "0.99", "real": "0.99999994", "integer": "0"} {
			table := "level_" + sqlType[:4]
			d.rows(t, "CREATE TABLE "+table+" (word TEXT PRIMARY KEY, n BIGINT, level "+sqlType+")")
			d.writeAtLevel(t, table, 0.999999999)
			assert.Equal(t, []string{want}, d.rows(t, "SELECT level::text FROM "+table))
		}
	},
	"the last update wins by the database's idea of a key": func(t *testing.T, d database) {
		d.rows(t, "CREATE TABLE by_uuid (word UUID PRIMARY KEY, n BIGINT)")
		d.lastWins(t, "by_uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "{A0EEBC999C0B4EF8BB6D6BB9BD380A11}")
		d.rows(t, "CREATE TABLE by_number (word NUMERIC PRIMARY KEY, n BIGINT)")
		d.lastWins(t, "by_number", "1.5", "1.50")
		d.rows(t, "CREATE TABLE by_instant (word TIMESTAMPTZ PRIMARY KEY, n BIGINT)")
		d.lastWins(t, "by_instant", "2026-06-01 10:00Z", "2026-06-01 12:00+02")
		d.rows(t, "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
		d.rows(t, "CREATE TABLE by_collation (word TEXT COLLATE caseless PRIMARY KEY, n BIGINT)")
		d.lastWins(t, "by_collation", "zoe", "Zoe", ones(300, 300)...)
		d.create(t, "by_trigger")
		d.trigger(t, "by_trigger", "BEFORE INSERT", "true", "NEW.word = lower(NEW.word)")
		d.lastWins(t, "by_trigger", "zoe", "Zoe", ones(300, 300)...)
	},
}
