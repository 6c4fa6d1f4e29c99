package sqlsink

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gale-stream/gale/connector"
)

// A statement takes at most this many rows, and this many values in all.
const (
	batchRows   = 256
	batchValues = 8192
)

var errOverflow = errors.New("a sum does not fit in 64 bits")

// entry is a tuple's row, with a number that it shares with those of the same key.
type entry struct {
	*connector.Item[row]
	group int
}

// batches divides an epoch into statements. The rows of a key lie together and in order, so that they
// can be combined: PostgreSQL lets no statement update a row twice, and within a transaction each
// further update of a row is slower than the last.
func (t *table[T]) batches(rows []connector.Item[row]) (batches [][]entry) {
	entries := make([]entry, len(rows))
	groups, count := map[string]int{}, 0
	for i := range rows {
		group := count
		// In SQL, no NULL equals another.
		if key := rows[i].Data[:t.keys]; len(key) > 0 && !slices.Contains(key, nil) {
			text := fmt.Sprintf("%#v", key)
			if earlier, ok := groups[text]; ok {
				group = earlier
			}
			groups[text] = group
		}
		entries[i], count = entry{&rows[i], group}, max(count, group+1)
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(a.group-b.group, a.Index-b.Index) })
	for each := min(batchRows, batchValues/len(t.names)); len(entries) > 0; {
		n, _ := slices.BinarySearchFunc(entries, entries[0].group+each, func(e entry, group int) int { return e.group - group })
		batches, entries = append(batches, entries[:n]), entries[n:]
	}
	return batches
}

// combine returns the values of a batch, with one row for each key.
func (t *table[T]) combine(batch []entry) (values []any, err error) {
	for i, e := range batch {
		if i == 0 || e.group != batch[i-1].group {
			values = append(values, e.Data...)
		} else if err := t.update(values[len(values)-len(t.names):], e.Data); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// update does to a row what the clause of upsert would.
func (t *table[T]) update(stored, next row) error {
	copy(stored[:t.firstAdded], next)
	for i := t.firstAdded; i < len(t.columns); i++ {
		if t.columns[i].kind == float {
			stored[i] = stored[i].(float64) + next[i].(float64)
			continue
		}
		a, b := stored[i].(int64), next[i].(int64)
		if stored[i] = a + b; (a+b > a) != (b > 0) {
			return errOverflow
		}
	}
	if level := len(t.columns); t.hasLevel && t.firstAdded < level {
		stored[level] = min(stored[level].(float64), next[level].(float64))
	} else if t.hasLevel {
		stored[level] = next[level]
	}
	return nil
}
