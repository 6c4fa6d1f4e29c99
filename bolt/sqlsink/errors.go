package sqlsink

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"reflect"
	"slices"
	"strconv"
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

// SQLite's result codes. An extended code has its primary one in the low byte.
const (
	sqliteGeneric    = 1
	sqliteBusy       = 5
	sqliteLocked     = 6
	sqliteTooBig     = 18
	sqliteConstraint = 19
	sqliteMismatch   = 20
	sqliteNotNull    = 1299
	sqliteRaised     = 1811
)

// Refusals that the sink finds itself.
var (
	errOverflow   = errors.New("a sum is too large for its column")
	errForeignKey = errors.New("a deferred FOREIGN KEY constraint failed")
)

// A topic is what an error says that it is about. That alone never blames a row: see [search].
type topic int

const (
	// circumstances are such as a lock, a full disk or a missing partition. They may hit some rows and spare
	// others, so trying would blame the rows.
	circumstances topic = iota
	// schema is a missing object or right.
	schema
	// data is all else.
	data
)

func (d Dialect) topicOf(err error) topic {
	if e, ok := errors.AsType[postgresError](err); ok {
		switch {
		case raised(e), routine(e) == "ExecWithCheckOptions": // a row-level policy
			return data
		case inClass(e, "08", "25", "40", "53", "55P03", "55006", "57", "58", "HV", "XX"), routine(e) == "ExecFindPartition":
			return circumstances
		case inClass(e, "0A", "28", "3D", "3F", "42", "55"):
			return schema
		}
		return data
	}
	if e, ok := errors.AsType[sqliteError](err); ok {
		if hasCode(e, sqliteGeneric, sqliteTooBig, sqliteConstraint, sqliteMismatch) {
			return data
		}
		return circumstances
	}
	switch {
	case errors.Is(err, errOverflow), errors.Is(err, errForeignKey):
		return data
	case errors.Is(err, sql.ErrConnDone), errors.Is(err, sql.ErrTxDone), errors.Is(err, context.Canceled):
		return circumstances
	case d == PostgreSQL && !isOutage(err): // the driver has refused a value before sending it
		return data
	case d == SQLite && mentions(err, "constraint failed", "datatype mismatch", "too big"): // a driver without codes
		return data
	}
	return circumstances
}

// routine names the function of the server that reported an error. A code cannot tell a missing partition
// from a broken CHECK, nor a deadlock from a trigger that uses its code. Both drivers have the field.
func routine(err postgresError) string {
	if v := reflect.Indirect(reflect.ValueOf(err)); v.Kind() == reflect.Struct {
		return v.FieldByName("Routine").String()
	}
	return ""
}

// raised reports whether err comes from a RAISE in a trigger.
func raised(err error) bool {
	if e, ok := errors.AsType[postgresError](err); ok {
		return routine(e) == "exec_stmt_raise"
	}
	return codeOf(err) == strconv.Itoa(sqliteRaised)
}

// codeOf returns the database's code for an error, or nothing.
func codeOf(err error) string {
	if e, ok := errors.AsType[postgresError](err); ok {
		return e.SQLState()
	}
	if e, ok := errors.AsType[sqliteError](err); ok {
		return strconv.Itoa(e.Code())
	}
	return ""
}

func forbidsNull(err error) bool {
	return codeOf(err) == "23502" || codeOf(err) == strconv.Itoa(sqliteNotNull)
}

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
