package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// epochsTable holds the highest epoch of each writer. It is a stored format: one with other columns
// or meanings must take a new name, and read this one too.
const epochsTable = "gale_epochs_v1"

const maxColumns = 1000

var typeName = regexp.MustCompile(`^\w[\w .]*(\([\d, ]+\)[\w ]*)?(\[\])*$`)

// table makes the statements and rows of a Config.
type table[T any] struct {
	dialect          Dialect
	schema, unquoted string
	// The other names are quoted.
	name, epochs     string
	names            []string    // of the columns, then of the level
	columns          []Column[T] // those of Key, Set and Add
	keys, firstAdded int
	hasLevel         bool
	onConflict       string
}

func newTable[T any](c *Config[T]) (*table[T], error) {
	t := &table[T]{
		dialect: c.Dialect, schema: c.Schema, unquoted: c.Table, name: quote(c.Table), epochs: epochsTable,
		columns: slices.Concat(c.Key, c.Set, c.Add), keys: len(c.Key), firstAdded: len(c.Key) + len(c.Set), hasLevel: c.Level != "",
	}
	switch {
	case c.Dialect != SQLite && c.Dialect != PostgreSQL:
		return nil, errors.New("the SQL sink needs a Dialect: sqlsink.SQLite or sqlsink.PostgreSQL")
	case len(t.columns) == 0 || len(t.columns) > maxColumns:
		return nil, fmt.Errorf("the SQL sink has %d columns in Key, Set and Add; it takes 1 to %d", len(t.columns), maxColumns)
	case len(c.Add) > 0 && len(c.Key) == 0:
		return nil, errors.New("the SQL sink has columns in Add but no Key, so there is no row to add to")
	case slices.ContainsFunc(c.Add, func(c Column[T]) bool { return c.kind != integer && c.kind != float }):
		return nil, errors.New("the SQL sink can only Add columns of Int and Float; move the other columns to Set")
	}
	faults := []error{t.checkName("table", c.Table)}
	if c.Schema != "" {
		faults = append(faults, t.checkName("schema", c.Schema))
		t.name, t.epochs = quote(c.Schema)+"."+t.name, quote(c.Schema)+"."+t.epochs
	}
	for _, column := range t.columns {
		faults = append(faults, t.addName(column.name))
		if column.kind == custom && !typeName.MatchString(column.sqlType) {
			faults = append(faults, fmt.Errorf("the column %q has the type %q; give one such as NUMERIC(12,2)", column.name, column.sqlType))
		}
	}
	if t.hasLevel {
		faults = append(faults, t.addName(c.Level))
	}
	t.onConflict = t.upsert()
	return t, errors.Join(faults...)
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (t *table[T]) checkName(what, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("the SQL sink's %s has no name", what)
	case !utf8.ValidString(name) || strings.ContainsRune(name, 0):
		return fmt.Errorf("the %s name %q is not text", what, name)
	case t.dialect == PostgreSQL && len(name) > 63:
		return fmt.Errorf("the %s name %q is longer than the 63 bytes that PostgreSQL keeps", what, name)
	}
	return nil
}

func (t *table[T]) addName(name string) error {
	twice := slices.Contains(t.names, quote(name))
	if t.names = append(t.names, quote(name)); twice {
		return fmt.Errorf("the SQL sink has two columns named %q", name)
	}
	return t.checkName("column", name)
}

func (t *table[T]) adds() bool { return t.firstAdded < len(t.columns) }

// upsert returns the clause that updates a row whose key exists.
func (t *table[T]) upsert() string {
	if t.keys == 0 {
		return ""
	}
	var updates []string
	for i := t.keys; i < len(t.names); i++ {
		format := "%[1]s = excluded.%[1]s"
		if i == len(t.columns) && t.adds() {
			format = "%[1]s = " + t.dialect.least() + "(COALESCE(stored.%[1]s, 1), excluded.%[1]s)"
		} else if i >= t.firstAdded && i < len(t.columns) {
			format = "%[1]s = COALESCE(stored.%[1]s, 0) + excluded.%[1]s"
		}
		updates = append(updates, fmt.Sprintf(format, t.names[i]))
	}
	clause := " ON CONFLICT (" + strings.Join(t.names[:t.keys], ", ") + ") DO "
	if len(updates) == 0 {
		return clause + "NOTHING"
	}
	return clause + "UPDATE SET " + strings.Join(updates, ", ")
}

// overflows returns a condition that holds for a row whose sum SQLite has made inexact or infinite, or
// nothing if there is no such risk. PostgreSQL refuses such a sum itself.
func (t *table[T]) overflows() string {
	var conditions []string
	for i := t.firstAdded; i < len(t.columns) && t.dialect == SQLite; i++ {
		format := "%[1]s IN (9e999, -9e999)"
		if t.columns[i].kind == integer {
			format = "typeof(%[1]s) = 'real' AND %[1]s NOT BETWEEN -9007199254740991 AND 9007199254740991"
		}
		conditions = append(conditions, fmt.Sprintf("WHEN "+format+" THEN 1", t.names[i]))
	}
	if len(conditions) == 0 {
		return ""
	}
	return "CASE " + strings.Join(conditions, " ") + " ELSE 0 END"
}

func (t *table[T]) row(v T, level float64) (row, error) {
	r, err := t.values(v, len(t.columns))
	if err == nil && t.hasLevel {
		r = append(r, level)
	}
	return r, err
}

// values returns those of a tuple's first n columns.
func (t *table[T]) values(v T, n int) (row, error) {
	r := make(row, 0, n+1)
	for i, column := range t.columns[:n] {
		value, err := column.value(v)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", t.names[i], err)
		}
		r = append(r, t.dialect.store(value))
	}
	return r, nil
}

// insert returns the statement that writes a number of rows, but for its ON CONFLICT clause.
func (t *table[T]) insert(rows int) string {
	var b strings.Builder
	b.WriteString("INSERT INTO " + t.name + " AS stored (" + strings.Join(t.names, ", ") + ") VALUES (")
	for n := range rows * len(t.names) {
		if n%len(t.names) > 0 {
			b.WriteString(",")
		} else if n > 0 {
			b.WriteString("),(")
		}
		b.WriteString(t.dialect.parameter(n + 1))
	}
	return b.String() + ")"
}

// lower returns the statement that lowers the level of a number of rows. It takes the level twice, then the keys.
func (t *table[T]) lower(rows int) string {
	matches := make([]string, rows)
	for r := range matches {
		values := make([]string, t.keys)
		for k := range values {
			values[k] = t.dialect.parameter(3 + r*t.keys + k)
		}
		matches[r] = "(" + strings.Join(t.names[:t.keys], ", ") + ") = (" + strings.Join(values, ", ") + ")"
	}
	return fmt.Sprintf("UPDATE %[1]s SET %[2]s = %[3]s WHERE COALESCE(%[2]s, 1) > %[4]s AND (%[5]s)",
		t.name, t.names[len(t.columns)], t.dialect.parameter(1), t.dialect.parameter(2), strings.Join(matches, " OR "))
}

// claim returns the statement that records an epoch's key. It affects no row if that is known.
func (t *table[T]) claim() string {
	return fmt.Sprintf("INSERT INTO %s AS stored (writer, epoch) VALUES (%s, %s) ON CONFLICT (writer) "+
		"DO UPDATE SET epoch = excluded.epoch WHERE stored.epoch < excluded.epoch",
		t.epochs, t.dialect.parameter(1), t.dialect.parameter(2))
}

func (t *table[T]) definition() string {
	var parts []string
	for i, column := range t.columns {
		sqlType := column.sqlType
		if column.kind != custom {
			sqlType = t.dialect.typeOf(column.kind) + " NOT NULL"
		}
		parts = append(parts, t.names[i]+" "+sqlType)
	}
	if t.hasLevel {
		parts = append(parts, t.names[len(t.columns)]+" "+t.dialect.typeOf(float)+" NOT NULL")
	}
	if t.keys > 0 {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(t.names[:t.keys], ", ")+")")
	}
	return strings.Join(parts, ", ")
}

// ensure creates the tables that are missing, and checks that the sink can write to both.
func (t *table[T]) ensure(ctx context.Context, conn *sql.Conn) error {
	if err := ensure(ctx, conn, t.name, t.definition(), t.insert(1)+t.onConflict, len(t.names)); err != nil {
		return err
	}
	return ensure(ctx, conn, t.epochs, "writer TEXT NOT NULL PRIMARY KEY, epoch BIGINT NOT NULL", t.claim(), 2)
}

// ensure plans the insert first, so that a table which exists needs no right to create one.
func ensure(ctx context.Context, conn *sql.Conn, name, definition, insert string, arguments int) error {
	plan := func() error {
		_, err := conn.ExecContext(ctx, "EXPLAIN "+insert, make([]any, arguments)...)
		return err
	}
	if plan() == nil {
		return nil
	}
	// This may fail because another task is creating the table, so it is the plan that decides.
	_, creating := conn.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+name+" ("+definition+")")
	switch err := plan(); {
	case err == nil:
		return nil
	case creating != nil:
		return fmt.Errorf("the table %s cannot be created: %w; and it cannot be written to: %s", name, creating, err.Error())
	default:
		return fmt.Errorf("the table %s does not fit the sink, which needs (%s): %w", name, definition, err)
	}
}
