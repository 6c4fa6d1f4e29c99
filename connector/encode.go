package connector

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"unicode/utf8"
)

// Encode returns encode(v), or [EncodeJSON] of v if encode is nil.
func Encode[T any](encode func(T) ([]byte, error), v T) ([]byte, error) {
	if encode == nil {
		return EncodeJSON(v)
	}
	return encode(v)
}

// EncodeJSON returns v as one line of JSON, with no line ending and no HTML escapes. It fails for text that is not
// valid UTF-8, which [json.Marshal] would silently change.
func EncodeJSON[T any](v T) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	// Through a pointer, or the MarshalJSON of a field such as a big.Int would be passed over.
	if err := encoder.Encode(&v); err != nil {
		return nil, err
	}
	text := bytes.TrimSuffix(b.Bytes(), []byte("\n"))
	// The encoder writes this escape for each invalid byte, but a json.RawMessage may have it by right.
	if bytes.Contains(text, []byte(`\ufffd`)) {
		if s, found := (visited{}).invalidString(reflect.ValueOf(v)); found {
			return nil, fmt.Errorf("%.40q has no JSON form; keep binary data in a []byte: %w", s, checkUTF8([]byte(s)))
		}
	}
	if err := checkUTF8(text); err != nil { // from a MarshalJSON
		return nil, err
	}
	return text, nil
}

// visited holds the references that a search has followed. A type with a MarshalJSON may well have cycles.
type visited map[reference]bool

type reference struct {
	typ     reflect.Type
	address uintptr
	length  int
}

// invalidString returns a string that is not valid UTF-8, from the parts of v that JSON may show.
func (seen visited) invalidString(v reflect.Value) (string, bool) {
	if v.Kind() == reflect.String {
		return v.String(), !utf8.ValidString(v.String())
	}
	if seen.again(v) {
		return "", false
	}
	for _, part := range partsOf(v) {
		if s, found := seen.invalidString(part); found {
			return s, true
		}
	}
	return "", false
}

// again notes a reference, and reports whether it had been noted before.
func (seen visited) again(v reflect.Value) bool {
	var r reference
	switch v.Kind() {
	case reflect.Pointer:
		r = reference{v.Type(), v.Pointer(), 0}
	case reflect.Map, reflect.Slice:
		r = reference{v.Type(), v.Pointer(), v.Len()}
	default:
		return false
	}
	before := seen[r]
	seen[r] = true
	return before
}

func partsOf(v reflect.Value) (parts []reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return []reflect.Value{v.Elem()}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-" {
				parts = append(parts, value)
			}
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			parts = append(parts, key, value)
		}
	case reflect.Slice, reflect.Array:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return nil
		}
		for _, element := range v.Seq2() {
			parts = append(parts, element)
		}
	default:
	}
	return parts
}
