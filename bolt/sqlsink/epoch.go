package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/connector"
)

// epoch is what one transaction is to write. Its rows and keys have been fitted to the layout.
type epoch[T any] struct {
	conn   *sql.Conn
	table  *table[T]
	layout *layout
	key    connector.Key
	rows   []row
	// lacking holds the keys whose rows must not have more than level.
	lacking []row
	level   float64
	// witness is a row that the task has written before, or nil.
	witness row
	// searchFor is how long a search goes on once it has a refusal to show.
	searchFor time.Duration
}

// write writes all the rows with the epoch's key, or none. If it finds rows that can never be written it only
// returns why, by their index, so that they reach dead letters before the key says that the epoch is done.
func (e *epoch[T]) write(ctx context.Context) (refused map[int]error, err error) {
	err = e.transact(ctx, e.layout.plainKeys && len(e.lacking) == 0, func(tx *transaction[T]) error { return tx.writeCombined(ctx) })
	if err != nil && !errors.Is(err, errWritten) && e.table.dialect.topicOf(err) != circumstances {
		refused, err = e.writeInOrder(ctx)
	}
	if errors.Is(err, errWritten) {
		return nil, nil
	}
	return refused, err
}

// writeCombined is the usual way: one write for each key, and any refusal ends it.
func (tx *transaction[T]) writeCombined(ctx context.Context) error {
	rows, err := tx.table.combine(tx.layout, tx.rows)
	if err != nil {
		return err
	}
	write := func(rows []row) error { return tx.insert(ctx, rows, tx.table.onConflict) }
	for batch := range slices.Chunk(rows, tx.table.batchSize()) {
		if tx.table.dialect == PostgreSQL && tx.table.keys > 0 && !tx.layout.plainKeys { // two of them may be one row
			err = byHalves(ctx, tx, batch, write, func(_ row, refusal error) error { return refusal })
		} else {
			err = write(batch)
		}
		if err != nil {
			return err
		}
	}
	return tx.commit(ctx)
}

// writeInOrder is the way after a refusal. Rows are blamed only if two searches agree, since a table that
// breaks or is mended during one takes some rows and refuses others.
func (e *epoch[T]) writeInOrder(ctx context.Context) (map[int]error, error) {
	if err := e.table.ensure(ctx, e.conn); err != nil {
		return nil, err
	}
	first, err := e.search(ctx)
	if len(first) == 0 {
		return nil, err
	}
	second, err := e.search(ctx)
	if len(second) == 0 {
		return nil, err
	}
	maps.DeleteFunc(second, func(i int, _ error) bool { return first[i] == nil })
	if len(second) == 0 {
		return nil, errors.Join(errors.New("the table refuses different rows on each attempt"), earliest(first))
	}
	return second, nil
}

func earliest(refused map[int]error) error { return refused[firstIndex(refused)] }

func firstIndex(refused map[int]error) int { return slices.Min(slices.Collect(maps.Keys(refused))) }
