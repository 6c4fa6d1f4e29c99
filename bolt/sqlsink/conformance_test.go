package sqlsink_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/sqlsink"
	"github.com/gale-stream/gale/connector/connectortest"
)

// destination makes a table through one way to a database, for a sink that takes another. serial is the type
// of a key that counts up.
func destination(t *testing.T, direct, ofSink database, schema, serial string) connectortest.Destination[int64] {
	direct.rows(t, "CREATE TABLE "+schema+".numbers (id "+serial+" PRIMARY KEY, n BIGINT CHECK (n >= 0))")
	return connectortest.Destination[int64]{
		New: func(deadLetter func(int64, error) error) bolt.Sink[int64] {
			return sqlsink.New(sqlsink.Config[int64]{
				Dialect: ofSink.dialect, Open: ofSink.open, Schema: schema, Table: "numbers", DeadLetter: deadLetter,
				Set: []sqlsink.Column[int64]{sqlsink.Int("n", func(n int64) int64 { return n })},
			})()
		},
		Tuple: func(n int) int64 { return int64(n) },
		Read: func() (numbers []int) {
			for _, line := range direct.rows(t, "SELECT n FROM "+schema+".numbers ORDER BY id") {
				n, err := strconv.Atoi(line)
				require.NoError(t, err)
				numbers = append(numbers, n)
			}
			return numbers
		},
		Bad: []int64{-1, -2},
	}
}

func TestConformanceInSQLite(t *testing.T) {
	t.Parallel()
	connectortest.TestSink(t, func(t *testing.T) connectortest.Destination[int64] {
		file := newSQLite(t, 10)
		locker, err := file.open()
		require.NoError(t, err)
		locker.SetMaxOpenConns(1)
		t.Cleanup(func() { require.NoError(t, locker.Close()) })
		exec := func(statement string) func() {
			return func() {
				_, err := locker.ExecContext(t.Context(), statement)
				require.NoError(t, err)
			}
		}
		d := destination(t, file, file, "main", "INTEGER")
		d.Cut, d.Mend = exec("BEGIN EXCLUSIVE"), exec("ROLLBACK")
		return d
	})
}
