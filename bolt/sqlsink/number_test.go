package sqlsink

import (
	"database/sql"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// Whatever text is let into a column of SQLite that turns text into numbers must come out as it went in.
func FuzzTextThatFitsIsStoredUnchanged(f *testing.F) {
	for _, s := range []string{"7", "-0", "007", "1.5", "1.", ".5", "1e3", "1e99999", "\v7 ", "0x10", "0\x00", "0.00001", "9223372036854775808", "a"} {
		f.Add(s)
	}
	db, err := sql.Open("sqlite", ":memory:")
	require.NoError(f, err)
	f.Cleanup(func() { require.NoError(f, db.Close()) })
	db.SetMaxOpenConns(1)
	_, err = db.ExecContext(f.Context(), "CREATE TABLE t (id INTEGER PRIMARY KEY, v STRING)")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, s string) {
		v, err := columnType{family: affinity("STRING")}.fit(s, text)
		if err != nil {
			return
		}
		var stored any
		require.NoError(t, db.QueryRowContext(t.Context(), "REPLACE INTO t VALUES (1, ?) RETURNING v", v).Scan(&stored))
		switch n := stored.(type) {
		case int64:
			stored = parseDecimal("0").SetInt64(n).RatString()
		case float64:
			stored = shortest(n, 64).String()
		}
		require.Equal(t, s, stored)
	})
}

func TestALevelIsRoundedDownToWhatItsColumnKeeps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		level, scale := rapid.Float64Range(0, 1).Draw(t, "level"), rapid.IntRange(0, 12).Draw(t, "scale")
		column := columnType{family: fixedPoint, size: scale + 1, scale: scale}
		floor := column.floor(level)
		require.LessOrEqual(t, floor, level)
		require.InDelta(t, level, floor, math.Pow10(-scale))
		_, err := column.fit(floor, float)
		require.NoError(t, err)
		require.LessOrEqual(t, float64(float32(columnType{family: single}.floor(level))), level)
	})
}
