package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/bolt"
)

// many is how many rows, all refused, speak against the table rather than themselves.
const many = 10

var errLongSearch = errors.New("the search for the refused rows has reached its limit")

// search writes an epoch's tuples in their order, and finds out by trying whose fault a refusal is. It is a row's own
// if the table takes another row. If not it is the table's, and the epoch waits.
type search[T any] struct {
	*transaction[T]
	until time.Time
	// dangling is set to check SQLite's deferred foreign keys at each step. It counts the rows that broke them before.
	dangling *int
	refused  map[int]error
	tookAny  bool
}

// search returns the refusals for which rows are to blame. If there is none and no error, it has committed.
func (e *epoch[T]) search(ctx context.Context) (refused map[int]error, err error) {
	for _, dangling := range []*int{nil, new(int)} { // the second scans whole tables, so it is the last resort
		err = e.transact(ctx, false, func(tx *transaction[T]) (err error) {
			s := search[T]{transaction: tx, until: time.Now().Add(e.searchFor), dangling: dangling, refused: map[int]error{}}
			refused, err = s.run(ctx)
			return err
		})
		if e.table.dialect != SQLite || !errors.Is(err, errCommit) || SQLite.topicOf(err) != data {
			break
		}
	}
	return refused, err
}

func (s *search[T]) run(ctx context.Context) (map[int]error, error) {
	if s.dangling != nil {
		if err := s.countDangling(ctx, s.dangling); err != nil {
			return nil, err
		}
	}
	indexes := make([]int, len(s.rows))
	for i := range indexes {
		indexes[i] = i
	}
	for batch := range slices.Chunk(indexes, s.table.batchSize()) {
		err := byHalves(ctx, s.transaction, batch, func(part []int) error { return s.write(ctx, s.rows[part[0]:][:len(part)]) }, s.note)
		if errors.Is(err, errLongSearch) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	if len(s.refused) == 0 {
		return nil, s.commit(ctx)
	}
	if err := s.blameTable(ctx); err != nil {
		return nil, err
	}
	return s.refused, nil
}

func (s *search[T]) write(ctx context.Context, rows []row) error {
	rows, err := s.table.combine(s.layout, rows)
	if err == nil {
		err = s.insert(ctx, rows, s.table.onConflict)
	}
	if err == nil && s.dangling != nil {
		var now int
		if err = s.countDangling(ctx, &now); err == nil && now > *s.dangling {
			err = errForeignKey
		}
	}
	s.tookAny = s.tookAny || err == nil
	return err
}

func (s *search[T]) countDangling(ctx context.Context, count *int) error {
	return s.QueryRowContext(ctx, "SELECT count(*) FROM pragma_foreign_key_check").Scan(count)
}

// note keeps a refusal. A long search ends early, so that an epoch of many bad rows gets shorter with each try.
func (s *search[T]) note(index int, refusal error) error {
	s.refused[index] = refusal
	if time.Now().After(s.until) {
		return errLongSearch
	}
	return nil
}

// blameTable returns an error unless the refused rows are to blame themselves.
func (s *search[T]) blameTable(ctx context.Context) error {
	missing := 0
	for _, refusal := range s.refused {
		if s.table.dialect.topicOf(refusal) != schema {
			continue
		}
		if missing++; missing > 1 { // such as the table that a trigger needs for this month's rows
			return refusal
		}
	}
	if s.tookAny {
		return nil
	}
	refusal := earliest(s.refused)
	verdict, err := s.askWitnesses(ctx, refusal)
	if err != nil || verdict == takesOthers {
		return err
	}
	unfilled := forbidsNull(refusal) && !slices.Contains(s.rows[firstIndex(s.refused)], nil) // a column that the sink lacks
	if verdict == refusesAlike || missing > 0 || unfilled || verdict == hasNoRows && len(s.refused) >= many {
		return fmt.Errorf("the table refuses every row: %w", bolt.Private(refusal))
	}
	return nil
}

// A verdict is what a table does with rows that it has taken before.
type verdict int

const (
	undecided verdict = iota
	takesOthers
	refusesAlike
	hasNoRows
)

// askWitnesses writes rows that the table has taken before: the task's last, and any that is stored.
// The transaction must not be committed afterwards.
func (s *search[T]) askWitnesses(ctx context.Context, refusal error) (verdict, error) {
	// A table may well refuse the same row twice, so as a rule a witness goes no further than the checks of a new row.
	onConflict := " ON CONFLICT DO NOTHING"
	if s.table.dialect.topicOf(refusal) == schema || raised(refusal) && len(s.refused) >= many {
		onConflict = s.table.onConflict
	}
	var stored row
	unread, err := s.try(ctx, func() (err error) {
		stored, err = s.readAny(ctx)
		return err
	})
	if err != nil {
		return undecided, err
	}
	v := undecided
	for _, witness := range []row{s.witness, stored} {
		if witness == nil {
			continue
		}
		answer, err := s.try(ctx, func() error { return s.insert(ctx, []row{witness}, onConflict) })
		switch {
		case err != nil:
			return undecided, err
		case answer == nil:
			return takesOthers, nil
		case codeOf(answer) == codeOf(refusal):
			v = refusesAlike
		}
	}
	if errors.Is(unread, sql.ErrNoRows) { // The task's last row is gone, perhaps with what it referred to.
		return hasNoRows, nil
	}
	return v, nil
}

func (s *search[T]) readAny(ctx context.Context) (row, error) {
	r, targets := make(row, len(s.table.names)), make([]any, len(s.table.names))
	for i := range r {
		targets[i] = &r[i]
	}
	query := s.layout.tag() + "SELECT " + strings.Join(s.table.names, ", ") + " FROM " + s.table.name + " LIMIT 1"
	if err := s.QueryRowContext(ctx, query).Scan(targets...); err != nil {
		return nil, err
	}
	return r, nil
}
