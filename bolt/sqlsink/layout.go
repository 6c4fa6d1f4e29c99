package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

// layout is what the database says of the table. It is read for each epoch, since the table may be altered.
type layout struct {
	types []columnType // parallel to the table's names
	// id is the table's number in PostgreSQL.
	id int32
	// plainKeys is set if two keys are the same row only when [identity] says so.
	plainKeys bool
}

// postgresColumns lists a table's columns, with the types behind any domains.
const postgresColumns = `WITH RECURSIVE c (name, type, modifier) AS (
	SELECT attname, atttypid, atttypmod FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped
	UNION ALL
	SELECT name, typbasetype, GREATEST(modifier, typtypmod) FROM c JOIN pg_type t ON t.oid = c.type WHERE typtype = 'd')
SELECT name::text, typname::text, modifier, format_type(type, modifier) FROM c JOIN pg_type t ON t.oid = c.type WHERE typtype <> 'd'`

// postgresTable returns a table's number, and whether no view, trigger or collation can make two keys one.
const postgresTable = `SELECT c.oid::int, relkind IN ('r', 'p')
	AND NOT EXISTS (SELECT FROM pg_trigger WHERE NOT tgisinternal AND (tgrelid = c.oid OR tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid))))
	AND NOT EXISTS (SELECT FROM pg_index JOIN pg_collation l ON l.oid = ANY (indcollation) WHERE indrelid = c.oid AND NOT collisdeterministic)
FROM pg_class c WHERE c.oid = $1::text::regclass`

// inspect reads the layout, and fails if a total or a level cannot be kept in its column.
func (t *table[T]) inspect(ctx context.Context, conn *sql.Conn) (*layout, error) {
	l := &layout{types: make([]columnType, len(t.names))}
	err := t.readTypes(ctx, conn, l.types)
	if err == nil && t.dialect == PostgreSQL && t.keys > 0 {
		err = conn.QueryRowContext(ctx, postgresTable, t.name).Scan(&l.id, &l.plainKeys)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the columns of %s: %w", t.name, err)
	}
	for i, c := range l.types {
		switch {
		case i < t.keys:
			l.plainKeys = l.plainKeys && c.hasOneSpelling(t.columns[i].kind)
		case i == len(t.columns) && !c.holdsLevels(), i >= t.firstAdded && i < len(t.columns) && !c.holdsSums():
			return nil, fmt.Errorf("the table %s does not fit the sink: the column %s is %s, which would change its numbers; make it %s",
				t.name, t.names[i], c.name, t.dialect.typeOf(float))
		}
	}
	return l, nil
}

func (t *table[T]) readTypes(ctx context.Context, conn *sql.Conn, types []columnType) error {
	query := postgresColumns
	args := []any{t.name}
	if t.dialect == SQLite {
		query, args = "SELECT name, upper(type), 0, type FROM pragma_table_info(?, ?)", []any{t.unquoted, sql.NullString{String: t.schema, Valid: t.schema != ""}}
	}
	rows, err := conn.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	for rows.Next() {
		var name, base, full string
		var modifier int
		if err := rows.Scan(&name, &base, &modifier, &full); err != nil {
			return errors.Join(err, rows.Close())
		}
		if t.dialect == SQLite {
			if i := slices.IndexFunc(t.names, func(n string) bool { return strings.EqualFold(n, quote(name)) }); i >= 0 {
				types[i] = columnType{name: full, family: affinity(base)}
			}
		} else if i := slices.Index(t.names, quote(name)); i >= 0 {
			types[i] = postgresType(full, base, modifier)
		}
	}
	return rows.Err()
}

// tag returns a comment that changes with the types. A driver remembers the types of a statement's
// parameters by its text, and would go on converting values to those of a column that has been altered.
func (l *layout) tag() string {
	return fmt.Sprintf("/* %08x */ ", crc32.ChecksumIEEE(fmt.Append(nil, l.types)))
}

// affinity follows SQLite's rules, in their order, for a declared type in upper case.
func affinity(declared string) family {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(declared, part) })
	}
	switch {
	case has("INT"):
		return sqliteNumber
	case has("CHAR", "CLOB", "TEXT"):
		return sqliteText
	case has("BLOB"), declared == "", declared == "ANY":
		return untyped
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // These are the parts that SQLite looks for.
		return sqliteReal
	case has("NUM", "DEC"):
		return sqliteDecimal
	}
	return sqliteNumber
}

// postgresType takes a type's modifier apart. That is -1 if the type has none.
func postgresType(name, base string, modifier int) columnType {
	const header = 4 // which lengths and precisions include
	c := columnType{name: name, family: postgresFamilies[base]}
	switch {
	case base == "name":
		c.family, c.size = shortText, 63
	case base == "char":
		c.family, c.size = shortText, 1
	case base == "money":
		c.family, c.size, c.scale = fixedPoint, 19, 2
	case c.family == timestamp && modifier < 0:
		c.scale = 6
	case c.family == timestamp:
		c.scale = modifier
	case c.family == anyDecimal && modifier >= 0: // the scale has 11 bits and a sign
		c.family, c.size, c.scale = fixedPoint, (modifier-header)>>16, ((modifier-header)&0x7ff^0x400)-0x400
	case modifier >= 0:
		c.size = modifier - header
	}
	return c
}

var postgresFamilies = map[string]family{
	"int2": whole, "int4": whole, "int8": whole, "float4": single, "float8": double, "numeric": anyDecimal,
	"text": characters, "varchar": characters, "bpchar": padded, "uuid": uuid, "bool": truth, "bytea": binary,
	"timestamp": timestamp, "timestamptz": timestamp, "date": date, "time": timeOfDay, "timetz": timeOfDay,
}
