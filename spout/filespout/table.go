package filespout

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// table is what a struct asks of CSV files.
type table struct {
	CSV
	typ    reflect.Type
	fields []field
	// given is the header that Columns stands for, or nil.
	given *header
	// mark wraps an error that quotes a line. A spout keeps the line out of the status with it.
	mark func(error) error
}

// field is one of the struct's.
type field struct {
	index []int
	// label is its first name as written, and names are all of them, folded.
	label    string
	names    []string
	optional bool
	parse    parser
}

func newTable[T any](format CSV, mark func(error) error) (*table, error) {
	typ := reflect.TypeFor[T]()
	t := &table{CSV: format, typ: typ, mark: mark}
	if typ.Kind() != reflect.Struct {
		return nil, fmt.Errorf("CSV is read into a struct, and %v is not a struct", typ)
	}
	if s := format.Separator; s == '"' || s == '\r' || s == '\n' || s == utf8.RuneError || !utf8.ValidRune(s) {
		return nil, fmt.Errorf("%q cannot be the Separator of CSV", s)
	}
	if err := t.addFields(typ, nil); err != nil {
		return nil, err
	}
	if len(t.fields) == 0 {
		return nil, fmt.Errorf("%v has no exported field to read CSV into", typ)
	}
	if format.Columns != nil {
		var err error
		if t.given, _, err = t.bind(format.Columns); err != nil {
			return nil, fmt.Errorf("CSV.Columns: %w", err)
		}
	}
	return t, nil
}

// addFields takes the fields of a struct, and those of the structs that it embeds.
func (t *table) addFields(typ reflect.Type, within []int) error {
	for i := range typ.NumField() {
		f := typ.Field(i)
		tag, index := f.Tag.Get("csv"), append(slices.Clone(within), i)
		names, option, _ := strings.Cut(tag, ",")
		if names == "" {
			names = f.Name
		}
		switch parse := t.parserOf(f.Type); {
		case tag == "-":
		case parse == nil && f.Anonymous && f.Type.Kind() == reflect.Struct:
			if err := t.addFields(f.Type, index); err != nil {
				return err
			}
		case !f.IsExported():
		case parse == nil:
			return fmt.Errorf("CSV cannot be read into %v.%s, of type %v; give the type an UnmarshalText method, or tag the field `csv:\"-\"`", typ, f.Name, f.Type)
		case option != "" && option != "optional":
			return fmt.Errorf("%v.%s has the csv option %q; the only one is \"optional\"", typ, f.Name, option)
		default:
			all := strings.Split(names, "|")
			t.fields = append(t.fields, field{index: index, label: all[0], names: foldAll(all), optional: option != "", parse: parse})
		}
	}
	return nil
}

func (t *table) separators() []rune {
	if t.Separator != 0 {
		return []rune{t.Separator}
	}
	return []rune(",;\t|")
}

// fold reduces the likes of "Unit price" and "unit_price" to one name. A name of signs alone, such as "#", stays.
func fold(name string) string {
	folded := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKC.String(name))
	if folded == "" {
		return strings.TrimSpace(name)
	}
	return folded
}

func foldAll(names []string) (folded []string) {
	for _, name := range names {
		folded = append(folded, fold(name))
	}
	return folded
}

// header binds a file's columns to a struct's fields.
type header struct {
	// names are folded, and leave out the empty ones at the end.
	names   []string
	columns []column
}

type column struct {
	*field
	at int
}

// bind reads a row as a header. If it is none, lacking says how many columns it lacks. A field takes the first of
// its names that the row has.
func (t *table) bind(row []string) (h *header, lacking int, err error) {
	h = &header{names: foldAll(trimEmpty(row))}
	var absent []string
	for i := range t.fields {
		f := &t.fields[i]
		found := slices.IndexFunc(f.names, func(name string) bool { return slices.Contains(h.names, name) })
		if found < 0 {
			if !f.optional {
				absent = append(absent, f.label)
			}
			continue
		}
		at := slices.Index(h.names, f.names[found])
		if slices.Contains(h.names[at+1:], h.names[at]) {
			err = fmt.Errorf("the header has two columns for %s", f.label)
		}
		h.columns = append(h.columns, column{f, at})
	}
	switch {
	case absent != nil:
		return nil, len(absent), fmt.Errorf("has no column for %s", strings.Join(absent, ", "))
	case h.columns == nil:
		return nil, 1, errors.New("has no column for any field")
	}
	return h, 0, err
}

func trimEmpty(row []string) []string {
	for len(row) > 0 && !hasText(row[len(row)-1]) {
		row = row[:len(row)-1]
	}
	return row
}

// repeats reports whether a row is the header again, as in files that were joined. A header of one column could
// be a value too, and is taken for that.
func (h *header) repeats(row []string) bool {
	return len(h.names) > 1 && slices.EqualFunc(trimEmpty(row), h.names, func(field, name string) bool { return fold(field) == name })
}

// rivals reports whether a row is the header of another table, whose rows h would misread. A row that names a
// single field could be data, unless it has all of h's names.
func (t *table) rivals(h *header, row []string) bool {
	row = trimEmpty(row)
	known := func(name string) bool { return slices.Contains(h.names, fold(name)) }
	if len(h.names) < 2 || len(row) == len(h.names) && !known(row[0]) && !known(row[len(row)-1]) { // the quick way out, for most rows
		return false
	}
	other, _, err := t.bind(row)
	return err == nil && (len(other.columns) > 1 || slices.Equal(slices.Sorted(slices.Values(other.names)), slices.Sorted(slices.Values(h.names))))
}

// fill sets a struct to a row.
func (h *header) fill(v reflect.Value, row []string) error {
	if len(row) < len(h.names) || len(trimEmpty(row)) > len(h.names) {
		return fmt.Errorf("expected %d fields, found %d", len(h.names), len(row))
	}
	for _, c := range h.columns {
		if err := c.parse(v.FieldByIndex(c.index), row[c.at]); err != nil {
			return fmt.Errorf("%s %.40q %w", c.label, row[c.at], err)
		}
	}
	return nil
}
