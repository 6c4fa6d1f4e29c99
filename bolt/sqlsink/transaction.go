package sqlsink

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/gale-stream/gale/internal/egress"
)

// A statement takes at most this many rows, and this many values in all.
const (
	batchRows   = 256
	batchValues = 8192
)

// transaction is one try at writing an epoch.
type transaction[T any] struct {
	*sql.Tx
	table   *table[T]
	refused bool
}

// writeEpoch writes all the rows with their key, or none. If it finds rows that can never be written
// it only marks them, so that they reach dead letters before the key says that the epoch is done.
func writeEpoch[T any](ctx context.Context, conn *sql.Conn, t *table[T], key egress.Key, rows []egress.Item[row]) error {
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
	for rest := rows; fresh && len(rest) > 0; {
		n := tx.batchLength(rest)
		if err := tx.insert(ctx, rest[:n]); err != nil {
			return fmt.Errorf("writing to %s: %w", t.name, err)
		}
		rest = rest[n:]
	}
	if tx.refused {
		return nil
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("committing to %s: %w", t.name, err)
	}
	egress.AllWritten(rows)
	return nil
}

// claim reports whether the epoch is still to be written. The lock that it takes makes any other
// process with the same key wait for the outcome.
func (tx *transaction[T]) claim(ctx context.Context, key egress.Key) (fresh bool, err error) {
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

// batchLength returns how many of the rows go in one statement. PostgreSQL does not let one update a
// row twice, so there a batch ends before a key repeats.
func (tx *transaction[T]) batchLength(rows []egress.Item[row]) int {
	t := tx.table
	n := min(len(rows), batchRows, batchValues/len(t.names))
	if t.dialect == SQLite || t.keys == 0 {
		return n
	}
	seen := map[string]bool{}
	for i := range n {
		key := fmt.Sprint([]any(rows[i].Data[:t.keys]))
		if seen[key] {
			return i
		}
		seen[key] = true
	}
	return n
}

// insert writes a batch. If a row is to blame for a failure, it finds it by halves.
func (tx *transaction[T]) insert(ctx context.Context, rows []egress.Item[row]) error {
	values := make([]any, 0, len(rows)*len(tx.table.names))
	for _, r := range rows {
		values = append(values, r.Data...)
	}
	if _, err := tx.ExecContext(ctx, "SAVEPOINT batch"); err != nil {
		return err
	}
	_, failure := tx.ExecContext(ctx, tx.table.insert(len(rows)), values...)
	if failure != nil {
		if !tx.table.dialect.blamesRow(failure) {
			return failure
		}
		if _, err := tx.ExecContext(ctx, "ROLLBACK TO SAVEPOINT batch"); err != nil {
			return fmt.Errorf("%w, which ended the transaction: %w", failure, err)
		}
	}
	if _, err := tx.ExecContext(ctx, "RELEASE SAVEPOINT batch"); err != nil || failure == nil {
		return err
	}
	if len(rows) == 1 {
		rows[0].Refused, tx.refused = failure, true
		return nil
	}
	if err := tx.insert(ctx, rows[:len(rows)/2]); err != nil {
		return err
	}
	return tx.insert(ctx, rows[len(rows)/2:])
}
