package sqlsink

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/gale-stream/gale/connector"
)

// transaction is one try at writing an epoch.
type transaction[T any] struct {
	*sql.Tx
	table   *table[T]
	refused bool
}

// writeEpoch writes all the rows with their key, or none. If it finds rows that can never be written
// it only marks them, so that they reach dead letters before the key says that the epoch is done.
func writeEpoch[T any](ctx context.Context, conn *sql.Conn, t *table[T], key connector.Key, rows []connector.Item[row]) error {
	sqlTx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer sqlTx.Rollback() //nolint:errcheck // It fails after a commit, or when the connection is gone.
	tx := transaction[T]{Tx: sqlTx, table: t}
	fresh, err := tx.claim(ctx, key)
	if err != nil {
		return fmt.Errorf("recording the epoch in %s: %w", t.epochs, err)
	}
	if !fresh {
		connector.AllWritten(rows)
		return nil
	}
	for _, batch := range t.batches(rows) {
		if err := tx.insert(ctx, batch); err != nil {
			return fmt.Errorf("writing to %s: %w", t.name, err)
		}
	}
	if tx.refused {
		return nil
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("committing to %s: %w", t.name, err)
	}
	connector.AllWritten(rows)
	return nil
}

// claim reports whether the epoch is still to be written. The lock that it takes makes any other
// process with the same key wait for the outcome.
func (tx *transaction[T]) claim(ctx context.Context, key connector.Key) (fresh bool, err error) {
	for _, statement := range tx.table.dialect.preamble() {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return false, err
		}
	}
	result, err := tx.ExecContext(ctx, tx.table.claim(), key.Writer, int64(key.Epoch))
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// insert writes a batch. If a tuple is to blame for a failure, it finds it by halves.
func (tx *transaction[T]) insert(ctx context.Context, batch []entry) error {
	refusal, err := tx.try(ctx, batch)
	switch {
	case err != nil || refusal == nil:
		return err
	case len(batch) == 1:
		batch[0].Refused, tx.refused = refusal, true
		return nil
	}
	if err := tx.insert(ctx, batch[:len(batch)/2]); err != nil {
		return err
	}
	return tx.insert(ctx, batch[len(batch)/2:])
}

// try runs one statement. After a refusal the transaction is as it was; after an error it is lost.
func (tx *transaction[T]) try(ctx context.Context, batch []entry) (refusal, err error) {
	values, refusal := tx.table.combine(batch)
	if refusal != nil {
		return refusal, nil
	}
	if _, err := tx.ExecContext(ctx, "SAVEPOINT batch"); err != nil {
		return nil, err
	}
	if _, refusal = tx.ExecContext(ctx, tx.table.insert(len(values)/len(tx.table.names)), values...); refusal != nil {
		if !tx.table.dialect.blamesRow(refusal) {
			return nil, refusal
		}
		if _, err := tx.ExecContext(ctx, "ROLLBACK TO SAVEPOINT batch"); err != nil {
			return nil, fmt.Errorf("%w, which ended the transaction: %w", refusal, err)
		}
	}
	_, err = tx.ExecContext(ctx, "RELEASE SAVEPOINT batch")
	return refusal, err
}
