// Package sqlsink writes tuples to a table of SQLite or PostgreSQL, through database/sql. It links
// no driver: import the one that you want.
//
// Each epoch is one transaction, which also records the epoch's key in the table gale_epochs_v1. An
// epoch that is released again is therefore skipped, and a shadowed sink writes exactly once.
package sqlsink

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
)

// Config says where and how tuples are stored. Names are quoted, so they may hold any text, and in
// PostgreSQL their case matters.
type Config[T any] struct {
	Dialect Dialect
	// Open opens the database. Each task calls it, and closes the database when it ends. Pass the driver's options
	// for TLS and authentication here. Like [sql.Open], it should not connect.
	Open func() (*sql.DB, error)
	// Table is created if it is missing. Schema is optional, and must exist.
	Schema, Table string

	// Key identifies a row. An epoch's tuples with the same key are combined, and written as one. With
	// no key, each tuple is a new row.
	Key []Column[T]
	// The columns in Set overwrite the row's values. The columns in Add, which must be Int or Float, are added to
	// the row's values.
	Set, Add []Column[T]
	// Level, if not empty, names a column for the tuple's level. With Add, the column holds the row's lowest level
	// so far, which accounts for all that the topology has lost or withheld until then.
	Level string

	// DeadLetter receives each tuple that can never be written, such as one that breaks a constraint or has a
	// value that its column's type would alter. If it is nil or fails, the cause is logged, and the epoch fails
	// once its other rows are written.
	DeadLetter func(v T, cause error) error
	// Timeout bounds one attempt to write an epoch. The default is 20 seconds. The sink's topology.HangAfter must
	// be more than 5 seconds longer.
	Timeout time.Duration
}

// New returns the constructor of the sink.
func New[T any](c Config[T]) func() bolt.Sink[T] {
	return connector.NewSink(func() connector.Target[T, row] { return &database[T]{config: c} }, c.DeadLetter)
}

// row holds a value for each column of a table, in order.
type row []any

type database[T any] struct {
	config Config[T]
	table  *table[T]
	db     *sql.DB
	ready  bool // the tables are known to fit
	// lacking and level are what [connector.Totals] was last told.
	lacking []T
	level   float64
	witness row // the last that was written
}

func (d *database[T]) CheckOptions(o bolt.Options) []bolt.Refusal {
	if o.RevisedBy == "" || len(d.config.Add) == 0 {
		return nil
	}
	return []bolt.Refusal{{
		Option: fmt.Sprintf("the early results and corrections of %q", o.RevisedBy), Reason: "its columns in Add would count tuples twice",
		Remedy: "call Finals on the stream of those results, or move the columns to Set",
	}}
}

func (d *database[T]) CheckMove() error {
	if d.config.Dialect == SQLite {
		return errors.New("its database is a file on its supervisor's machine")
	}
	for _, c := range slices.Concat(d.config.Key, d.config.Set, d.config.Add) {
		if c.pinned != nil {
			return c.pinned
		}
	}
	return nil
}

func (d *database[T]) Open(ctx context.Context, t bolt.Task) (err error) {
	if d.table, err = newTable(&d.config); err != nil {
		return err
	}
	if d.config.Open == nil {
		return errors.New("the SQL sink needs a function that opens the database; set Open")
	}
	if d.db, err = d.config.Open(); err != nil {
		return fmt.Errorf("opening the database: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	err = d.connected(ctx, func(*sql.Conn, *layout) error { return nil })
	if err != nil && !isOutage(err) {
		return errors.Join(err, d.db.Close())
	} else if err != nil {
		t.Log.Warn("the database cannot be reached yet", "error", err)
	}
	return nil
}

func (d *database[T]) Timeout() time.Duration { return cmp.Or(d.config.Timeout, 20*time.Second) }

func (d *database[T]) Close() error { return d.db.Close() }

func (d *database[T]) Prepare(v T, level float64) (row, error) { return d.table.row(v, level) }

func (d *database[T]) Lack(tuples []T, level float64) { d.lacking, d.level = tuples, level }

func (d *database[T]) Write(ctx context.Context, key connector.Key, items []connector.Item[row]) error {
	if d.table.keys == 0 || !d.table.hasLevel { // no row claims to have those tuples
		d.lacking = nil
	}
	if len(items)+len(d.lacking) == 0 {
		return nil
	}
	timeout := d.Timeout()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := d.connected(ctx, func(conn *sql.Conn, l *layout) error {
		return d.write(ctx, &epoch[T]{conn: conn, table: d.table, layout: l, key: key, level: d.level, witness: d.witness, searchFor: timeout / 4}, items)
	})
	if err == nil {
		return nil
	}
	d.ready = false
	if ctx.Err() != nil {
		return fmt.Errorf("%d rows were not written within the Timeout of %v: %w", len(items), timeout, err)
	}
	return err
}

// write fills in the epoch's rows and keys, and settles either all items as written or some as refused.
func (d *database[T]) write(ctx context.Context, e *epoch[T], items []connector.Item[row]) error {
	level := 1.0
	if d.table.adds() {
		level = d.level
	}
	e.rows = make([]row, len(items))
	for i := range items {
		e.rows[i], items[i].Refused = d.table.fit(e.layout, items[i].Data, level)
	}
	if slices.ContainsFunc(items, func(item connector.Item[row]) bool { return item.Refused != nil }) {
		return nil
	}
	e.lacking = d.lackingKeys(e.layout)
	refused, err := e.write(ctx)
	for i, refusal := range refused {
		items[i].Refused = refusal
	}
	if err == nil && len(refused) == 0 && len(items) > 0 {
		connector.AllWritten(items)
		d.witness = e.rows[len(items)-1]
	}
	return err
}

// lackingKeys returns each key of the tuples that will never be written, once.
func (d *database[T]) lackingKeys(l *layout) (keys []row) {
	seen := map[string]bool{}
	for _, v := range d.lacking {
		if key := d.keyOf(l, v); key != nil && !seen[l.identity(key)] {
			seen[l.identity(key)], keys = true, append(keys, key)
		}
	}
	return keys
}

// keyOf returns nil for a tuple that has no key that a row could have.
func (d *database[T]) keyOf(l *layout, v T) (key row) {
	defer func() { _ = recover() }() // A column's function may panic for it.
	if values, err := d.table.values(v, d.table.keys); err == nil {
		key, _ = d.table.fit(l, values, 1)
	}
	return key
}

// connected calls f with a connection to a database that has both tables, and the layout of the sink's.
func (d *database[T]) connected(ctx context.Context, f func(*sql.Conn, *layout) error) error {
	conn, err := d.db.Conn(ctx)
	if err != nil {
		return fmt.Errorf("connecting to the database: %w", err)
	}
	defer conn.Close() //nolint:errcheck // It only returns the connection to its pool.
	if err := d.table.dialect.setUp(ctx, conn); err != nil {
		return fmt.Errorf("connecting to the database: %w", err)
	}
	if !d.ready {
		if err := d.table.ensure(ctx, conn); err != nil {
			return err
		}
		d.ready = true
	}
	l, err := d.table.inspect(ctx, conn)
	if err != nil {
		return err
	}
	return f(conn, l)
}
