package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
)

// lockClass is the first key of the sink's advisory locks in PostgreSQL. It spells "gale".
const lockClass = 0x67616c65

var (
	errWritten = errors.New("the epoch's key is already stored")
	errCommit  = errors.New("the commit failed")
)

// transaction is one try at writing an epoch.
type transaction[T any] struct {
	*sql.Tx
	*epoch[T]
	// done holds the steps that have succeeded, for when SQLite rolls them all back.
	done []func() error
}

// transact calls f in a transaction that holds the epoch's key, and rolls it back unless f commits.
// sorted promises that f locks rows in the order of their keys.
func (e *epoch[T]) transact(ctx context.Context, sorted bool, f func(*transaction[T]) error) error {
	sqlTx, err := e.conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer sqlTx.Rollback() //nolint:errcheck // It fails after a commit, or when the connection is gone.
	tx := &transaction[T]{Tx: sqlTx, epoch: e}
	if err := tx.claim(ctx); err != nil {
		return fmt.Errorf("recording the epoch in %s: %w", e.table.epochs, err)
	}
	if err := tx.takeTurn(ctx, sorted); err != nil {
		return fmt.Errorf("waiting for other writers of %s: %w", e.table.name, err)
	}
	if err := f(tx); err != nil {
		return fmt.Errorf("writing to %s: %w", e.table.name, err)
	}
	return nil
}

func (tx *transaction[T]) exec(ctx context.Context, statement string, values ...any) error {
	_, err := tx.ExecContext(ctx, statement, values...)
	return err
}

// claim stores the epoch's key, or returns errWritten. The lock that it takes makes any other process
// with the same key wait for the outcome.
func (tx *transaction[T]) claim(ctx context.Context) error {
	for _, statement := range tx.table.dialect.preamble() {
		if err := tx.exec(ctx, statement); err != nil {
			return err
		}
	}
	result, err := tx.ExecContext(ctx, tx.table.claim(), tx.key.Writer, int64(tx.key.Epoch))
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n > 0 {
		return err
	}
	return errWritten
}

// takeTurn keeps the sink's tasks from deadlocks. Those that write in sorted order may overlap, and any
// other writes alone.
func (tx *transaction[T]) takeTurn(ctx context.Context, sorted bool) error {
	if tx.table.dialect != PostgreSQL || tx.table.keys == 0 {
		return nil
	}
	lock := "pg_advisory_xact_lock"
	if sorted {
		lock += "_shared"
	}
	return tx.exec(ctx, "SELECT "+lock+"($1::int, $2::int)", lockClass, tx.layout.id)
}

// insert writes rows with one statement.
func (tx *transaction[T]) insert(ctx context.Context, rows []row, onConflict string) error {
	statement, values := tx.layout.tag()+tx.table.insert(len(rows))+onConflict, slices.Concat(rows...)
	overflows := tx.table.overflows()
	if overflows == "" {
		return tx.exec(ctx, statement, values...)
	}
	results, err := tx.QueryContext(ctx, statement+" RETURNING "+overflows, values...)
	if err != nil {
		return err
	}
	var overflowed bool
	for err == nil && !overflowed && results.Next() {
		err = results.Scan(&overflowed)
	}
	if err = errors.Join(err, results.Err(), results.Close()); err == nil && overflowed {
		return errOverflow
	}
	return err
}

// try takes a step that may be refused. After a refusal the transaction is as it was; after an error it is lost.
func (tx *transaction[T]) try(ctx context.Context, step func() error) (refusal, err error) {
	if err := tx.exec(ctx, "SAVEPOINT step"); err != nil {
		return nil, err
	}
	if refusal = step(); refusal == nil {
		tx.done = append(tx.done, step)
	} else if err := tx.exec(ctx, "ROLLBACK TO SAVEPOINT step"); err != nil {
		if tx.table.dialect == SQLite && tx.table.dialect.topicOf(refusal) == data {
			return refusal, tx.redo(ctx)
		}
		return nil, fmt.Errorf("%w, which ended the transaction: %w", refusal, err)
	}
	return refusal, tx.exec(ctx, "RELEASE SAVEPOINT step")
}

// redo restores a transaction that a trigger or constraint of SQLite has rolled back.
func (tx *transaction[T]) redo(ctx context.Context) error {
	if err := tx.exec(ctx, "BEGIN"); err != nil {
		return err
	}
	if err := tx.claim(ctx); err != nil {
		return err
	}
	for _, step := range tx.done {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// byHalves calls write for the items or, if that is refused, for each half. It gives refused each single
// item that is refused, and stops at its error. Circumstances stop it too.
func byHalves[T, I any](ctx context.Context, tx *transaction[T], items []I, write func([]I) error, refused func(I, error) error) error {
	refusal, err := tx.try(ctx, func() error { return write(items) })
	switch {
	case err != nil || refusal == nil:
		return err
	case tx.table.dialect.topicOf(refusal) == circumstances:
		return refusal
	case len(items) == 1:
		return refused(items[0], refusal)
	}
	if err := byHalves(ctx, tx, items[:len(items)/2], write, refused); err != nil {
		return err
	}
	return byHalves(ctx, tx, items[len(items)/2:], write, refused)
}

// commit lowers the level of the rows that lack a tuple, and commits.
func (tx *transaction[T]) commit(ctx context.Context) error {
	for keys := range slices.Chunk(tx.lacking, tx.table.batchSize()) {
		level := row{tx.layout.types[len(tx.table.columns)].floor(tx.level)}
		if err := byHalves(ctx, tx, keys, func(keys []row) error {
			return tx.exec(ctx, tx.layout.tag()+tx.table.lower(len(keys)), slices.Concat(level, level, slices.Concat(keys...))...)
		}, func(_ row, refusal error) error {
			if tx.table.dialect.topicOf(refusal) == data { // such as a key that no row can have
				return nil
			}
			return refusal
		}); err != nil {
			return fmt.Errorf("lowering levels: %w", err)
		}
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("%w: %w", errCommit, err)
	}
	return nil
}
