package state

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These files list all that a command or a snapshot can hold: the fields that format 1 was released with, and
// those that older code does not know and can do without. Lines are only ever added, and only to the second.
const releasedFields, fieldsFile = "testdata/format1/fields.txt", "testdata/optional-fields.txt"

func TestStoredFieldsKeepTheirNamesAndKinds(t *testing.T) {
	var listed []string
	for _, file := range []string{releasedFields, fieldsFile} {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		listed = append(listed, strings.Split(strings.TrimSpace(string(data)), "\n")...)
	}

	stored := fieldsOf(snapshotKind, reflect.TypeFor[snapshot]())
	for _, kind := range Kinds() {
		stored = append(stored, fieldsOf(kind, reflect.TypeOf(kinds[kind]))...)
	}
	assert.Empty(t, lacking(stored, listed), "these are on users' disks, and would no longer be read")
	assert.Empty(t, lacking(listed, stored), "add these to %s", fieldsFile)
}

// lacking returns the lines of wanted that are not in have.
func lacking(have, wanted []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(wanted), func(line string) bool { return slices.Contains(have, line) }), "\n")
}

// fieldsOf returns the path and kind of each value in the JSON of a type. A list's elements are at [],
// and a map's at {} with the kind of its keys.
func fieldsOf(path string, t reflect.Type, outer ...reflect.Type) (lines []string) {
	if slices.Contains(outer, t) {
		return []string{path + " recursive"}
	}
	outer = append(outer, t)
	if encodesItself(t) {
		return []string{path + " " + kindOf(t)}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return fieldsOf(path, t.Elem(), outer...)
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 && !encodesItself(t.Elem()) {
			return []string{path + " bytes"}
		}
		return fieldsOf(path+"[]", t.Elem(), outer...)
	case reflect.Array:
		return fieldsOf(fmt.Sprintf("%s[%d]", path, t.Len()), t.Elem(), outer...)
	case reflect.Map:
		return fieldsOf(path+"{"+kindOf(t.Key())+"}", t.Elem(), outer...)
	case reflect.Struct:
		for f := range t.Fields() {
			switch name, options, _ := strings.Cut(f.Tag.Get("json"), ","); {
			case name == "-", !f.IsExported() && !f.Anonymous:
			case name == "" && f.Anonymous:
				lines = append(lines, fieldsOf(path, f.Type, outer...)...)
			case slices.Contains(strings.Split(options, ","), "string"):
				lines = append(lines, path+"."+cmp.Or(name, f.Name)+" quoted "+kindOf(f.Type))
			default:
				lines = append(lines, fieldsOf(path+"."+cmp.Or(name, f.Name), f.Type, outer...)...)
			}
		}
		return lines
	}
	return []string{path + " " + kindOf(t)}
}

func kindOf(t reflect.Type) string {
	if encodesItself(t) {
		return t.String()
	}
	return t.Kind().String()
}

func encodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}
