package sqlsink

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
)

// Drivers are not imported, so their errors are known by their methods.
type (
	postgresError interface { // pgx and lib/pq
		error
		SQLState() string
	}
	sqliteError interface { // modernc.org/sqlite
		error
		Code() int
	}
)

// SQLite's primary result codes.
const (
	sqliteBusy       = 5
	sqliteLocked     = 6
	sqliteTooBig     = 18
	sqliteConstraint = 19
	sqliteMismatch   = 20
)

func inClass(err postgresError, classes ...string) bool {
	return slices.ContainsFunc(classes, func(class string) bool { return strings.HasPrefix(err.SQLState(), class) })
}

func hasCode(err sqliteError, codes ...int) bool { return slices.Contains(codes, err.Code()&0xff) }

func mentions(err error, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}

// isOutage reports whether err is one that passes by itself.
func isOutage(err error) bool {
	if e, ok := errors.AsType[postgresError](err); ok {
		// Connection, rollback, resources, locks, shutdown or start-up, and a standby not yet promoted.
		return inClass(e, "08", "40", "53", "55", "57", "25006")
	}
	if e, ok := errors.AsType[sqliteError](err); ok {
		return hasCode(e, sqliteBusy, sqliteLocked)
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, driver.ErrBadConn) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || mentions(err, "database is locked")
}

// blamesRow reports whether an INSERT failed for the values that it was given. In doubt it does not,
// since rows that are held can still be written once the cause is mended.
func (d Dialect) blamesRow(err error) bool {
	if e, ok := errors.AsType[postgresError](err); ok {
		// One row hit twice, bad data, a constraint, a view's check, a limit on size, and a trigger's RAISE.
		return inClass(e, "21", "22", "23", "44", "54000", "P0001")
	}
	if e, ok := errors.AsType[sqliteError](err); ok {
		return hasCode(e, sqliteTooBig, sqliteConstraint, sqliteMismatch)
	}
	if d == SQLite {
		return mentions(err, "constraint failed", "datatype mismatch", "too big")
	}
	return mentions(err, "failed to encode") // pgx refuses a value that does not fit before it sends it
}
