package keyed

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/state/stored"
)

// Query names a key from outside the program.
type Query struct {
	// Text is the key as a user types it: a string as it is, and any other key as JSON. It counts only without Stored.
	Text string
	// Stored is the key in stored form.
	Stored []byte
}

// Row is one entry of a part. Its key and its value are in stored form, as in a layer.
type Row struct {
	Part       string
	Key, Value []byte
}

// Found is a key's value, and then the entries of its maps and lists. More says that some of those were left out.
type Found struct {
	Rows []Row
	More bool
}

// A lookup stops at so many rows, or once it has so many bytes.
const (
	MaxRows      = 1000
	MaxRowsBytes = 256 << 10
)

// ErrKey is the error of a query that names no key of the store's type.
var ErrKey = errors.New("the key does not fit")

// Find looks a key up. It runs user code, waits for the disk, and must be followed by [Store.Confirm].
func (s *Store) Find(q Query) (found Found, err error) {
	err = s.root.lookUp(q, &found)
	return found, err
}

func (root values[K, V]) lookUp(q Query, found *Found) error {
	t := root.table
	key, err := parseKey[K](q)
	if err != nil {
		return fmt.Errorf("%w: its keys are of type %v: %w", ErrKey, reflect.TypeFor[K](), err)
	}
	h := t.handle(&t.store.own)
	if v, ok := h.Peek(key); ok {
		err = addRow(found, "", key, v)
	}
	for _, name := range slices.Sorted(maps.Keys(t.store.collections)) {
		if err == nil && !found.More {
			err = t.store.collections[name].find(key, found)
		}
	}
	return err
}

func parseKey[K comparable](q Query) (key K, err error) {
	switch v := reflect.ValueOf(&key).Elem(); {
	case q.Stored != nil:
		err = stored.Decode(q.Stored, &key)
	case v.Kind() == reflect.String:
		v.SetString(q.Text)
	case !json.Valid([]byte(q.Text)) || strings.TrimSpace(q.Text) == "null":
		err = fmt.Errorf("%.80q is not a value in JSON", q.Text)
	default:
		d := json.NewDecoder(strings.NewReader(q.Text))
		d.DisallowUnknownFields()
		err = d.Decode(&key)
	}
	return key, err
}

func addRow[K, V any](found *Found, part string, key K, v V) (err error) {
	size := 0
	for _, r := range found.Rows {
		size += len(r.Key) + len(r.Value)
	}
	if found.More = len(found.Rows) == MaxRows || size >= MaxRowsBytes; found.More {
		return nil
	}
	row := Row{Part: part}
	if row.Key, err = stored.Encode(&key); err != nil {
		return err
	}
	row.Value, err = stored.Encode(&v)
	found.Rows = append(found.Rows, row)
	return err
}
