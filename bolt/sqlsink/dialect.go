package sqlsink

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strconv"
	"time"
)

// Dialect is a kind of database.
type Dialect int

// The dialects.
const (
	SQLite Dialect = iota + 1
	PostgreSQL
)

func (d Dialect) typeOf(k kind) string {
	if d == SQLite {
		return [...]string{text: "TEXT", integer: "INTEGER", float: "REAL", boolean: "INTEGER", instant: "TEXT", blob: "BLOB"}[k]
	}
	return [...]string{text: "TEXT", integer: "BIGINT", float: "DOUBLE PRECISION", boolean: "BOOLEAN", instant: "TIMESTAMPTZ", blob: "BYTEA"}[k]
}

// parameter returns the placeholder of a statement's nth argument, counted from 1.
func (d Dialect) parameter(n int) string {
	if d == SQLite {
		return "?"
	}
	return "$" + strconv.Itoa(n)
}

func (d Dialect) least() string {
	if d == SQLite {
		return "min"
	}
	return "LEAST"
}

// store returns the form in which v is kept. SQLite has no type for time, and each driver has a
// format of its own.
func (d Dialect) store(v driver.Value) driver.Value {
	if t, ok := v.(time.Time); ok && d == SQLite {
		return t.UTC().Format("2006-01-02T15:04:05.000000000Z")
	}
	return v
}

// setUp has a SQLite connection wait for other writers, unless the user has said how long to.
func (d Dialect) setUp(ctx context.Context, conn *sql.Conn) error {
	if d != SQLite {
		return nil
	}
	var ms int
	if err := conn.QueryRowContext(ctx, "PRAGMA busy_timeout").Scan(&ms); err != nil || ms > 0 {
		return err
	}
	_, err := conn.ExecContext(ctx, "PRAGMA busy_timeout = 2000")
	return err
}

// preamble returns the statements that open a transaction. In PostgreSQL, a deferred constraint must
// fail at its row rather than at the commit, and a host that vanishes must not keep its key locked.
func (d Dialect) preamble() []string {
	if d == SQLite {
		return nil
	}
	return []string{"SET CONSTRAINTS ALL IMMEDIATE", "SET LOCAL idle_in_transaction_session_timeout = '20s'"}
}
