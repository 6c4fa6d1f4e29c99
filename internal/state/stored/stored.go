// Package stored encodes values for storage. It takes every type that package codec does, and gives
// back the same value. The form is CBOR (RFC 8949) with fields by name, so it describes itself: a type
// may change between writing and reading, and a change that would lose something is an error.
//
//	the whole          tagFormat2, and the value
//	bool, number       as CBOR has them, floats at their own width; a complex number is an array of two
//	string             a text string, whether or not it is UTF-8
//	slice, array       an array, or a byte string of bytes
//	map                a map
//	struct             a map from the fields' names; an embedded struct is a field like any other
//	nil                null
//	pointer            what it points to, after tagPointer if that could be taken for nil
//	time.Time          tagTime, and a byte string from [codec.AppendTime]
//	own marshalling    tagMethods plus the [codec.Scheme], and a byte string
//
// What does not start with tagFormat2 is of format 1; format1.go has the differences.
package stored

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/gale-stream/gale/internal/wire/codec"
)

// Check returns why some part of a T would not come back from storage. If all would, it reports
// whether a copy of a T shares memory that can be changed.
func Check[T any]() (shares bool, err error) {
	t := reflect.TypeFor[T]()
	if err := codec.Check(t); err != nil {
		return false, fmt.Errorf("%v cannot be stored: %w", t, err)
	}
	return formOf(t).shares(), nil
}

// Encode returns the stored form of v, whose type has passed [Check]. It runs the type's marshalling
// methods, and does not fail for a value that has passed its [Vet].
func Encode[T any](v *T) ([]byte, error) { return encode(reflect.ValueOf(v).Elem()) }

func encode(v reflect.Value) ([]byte, error) {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.data, e.depth = appendHead(e.data[:0], majorTag, tagFormat2), 0
	if err := e.value(formOf(v.Type()), v); err != nil {
		return nil, err
	}
	return bytes.Clone(e.data), nil
}

// encoders keep their buffers. Growing one anew makes garbage of several times a checkpoint's size.
var encoders = sync.Pool{New: func() any { return new(encoder) }}

// Decode undoes [Encode] into a zero value, which keeps no reference to data. If the data has fields
// that the type lacks, the error is a [*LossError].
func Decode[T any](data []byte, v *T) error {
	_, err := DecodeWithout(data, v, nil)
	return err
}

// DecodeWithout is [Decode] that may leave out fields of the given names, wherever the type lacks
// them. It reports whether it did.
func DecodeWithout[T any](data []byte, v *T, expendable []string) (dropped bool, err error) {
	lost, err := decode(data, reflect.ValueOf(v).Elem())
	if err != nil || len(lost) == 0 {
		return false, err
	}
	lost = slices.DeleteFunc(lost, func(f LostField) bool { return slices.Contains(expendable, f.Name) })
	if len(lost) > 0 {
		return false, &LossError{Fields: lost}
	}
	return true, nil
}

// LossError lists stored fields for which a type has no place.
type LossError struct{ Fields []LostField }

// LostField is the stored name of a field, with the struct that lacks it.
type LostField struct {
	Name string
	Of   reflect.Type
}

func (e *LossError) Error() string {
	var fields []string
	for _, f := range e.Fields {
		fields = append(fields, fmt.Sprintf("%v lacks the stored field %q", f.Of, f.Name))
	}
	return strings.Join(fields, ", and ")
}
