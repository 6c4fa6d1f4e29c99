package sqlsink

import (
	"fmt"
	"slices"
	"strings"
)

// A statement takes at most this many rows, and this many values in all.
const (
	batchRows   = 256
	batchValues = 8192
)

func (t *table[T]) batchSize() int { return min(batchRows, batchValues/len(t.names)) }

var uuidMarks = strings.NewReplacer("-", "", "{", "", "}", "")

// identity returns a text for a key that has been fitted. Keys with the same text are the same row, unless
// they hold a NULL. The database may take others for the same too.
func (l *layout) identity(key row) string {
	var text []byte
	for i, v := range key {
		switch value := v.(type) {
		case string:
			if l.types[i].is(uuid) {
				v = strings.ToLower(uuidMarks.Replace(value))
			}
		case decimal:
			v = value.String()
		}
		text = fmt.Appendf(text, "%T %#[1]v,", v)
	}
	return string(text)
}

// combine returns one row for each key. PostgreSQL lets no statement update a row twice, and within a
// transaction each further update of a row is slower than the last.
//
// The rows are in the order of their last tuples, so the last update wins whichever keys the database
// takes for the same. If it is known to agree with identity they are sorted instead, so that all tasks
// lock rows in one order.
func (t *table[T]) combine(l *layout, rows []row) ([]row, error) {
	if t.keys == 0 {
		return rows, nil
	}
	type group struct {
		key  string
		last int
		row  row
	}
	var groups []*group
	byKey := map[string]*group{}
	for i, r := range rows {
		key := l.identity(r[:t.keys])
		g := byKey[key]
		if g == nil || slices.Contains(r[:t.keys], nil) { // In SQL, no NULL equals another.
			g = &group{key: key, row: slices.Clone(r)}
			byKey[key], groups = g, append(groups, g)
		} else if err := t.update(g.row, r); err != nil {
			return nil, err
		}
		g.last = i
	}
	slices.SortFunc(groups, func(a, b *group) int {
		if l.plainKeys {
			return strings.Compare(a.key, b.key)
		}
		return a.last - b.last
	})
	combined := make([]row, len(groups))
	for i, g := range groups {
		combined[i] = g.row
	}
	return combined, nil
}

// update does to a row what the clause of upsert would.
func (t *table[T]) update(stored, next row) (err error) {
	copy(stored[t.keys:t.firstAdded], next[t.keys:])
	for i := t.firstAdded; i < len(t.columns); i++ {
		if stored[i], err = add(stored[i], next[i]); err != nil {
			return err
		}
	}
	if level := len(t.columns); t.hasLevel && t.adds() {
		stored[level] = min(stored[level].(float64), next[level].(float64))
	} else if t.hasLevel {
		stored[level] = next[level]
	}
	return nil
}
