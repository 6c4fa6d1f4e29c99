// Package stored encodes users' values for storage. The form is CBOR with fields by name, so it
// describes itself: a struct may gain or lose a field between writing and reading.
package stored

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"
)

var (
	encoder, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano, NaNConvert: cbor.NaNConvertNone}.EncMode()
	// Whatever could be written must be readable, so the limits are the library's widest.
	decoder, _ = cbor.DecOptions{
		UTF8: cbor.UTF8DecodeInvalid, MaxNestedLevels: math.MaxUint16, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DecMode()
)

// Encode returns the stored form of v, whose type has passed [Check].
func Encode[T any](v *T) ([]byte, error) { return encoder.Marshal(v) }

// Decode undoes [Encode].
func Decode[T any](data []byte, v *T) error { return decoder.Unmarshal(data, v) }

// Check returns why some part of a T would not come back from storage. If all would, it reports
// whether a copy of a T shares memory that can be changed.
func Check[T any]() (shares bool, err error) {
	c := checker{seen: map[reflect.Type]bool{}}
	t := reflect.TypeFor[T]()
	if c.walk(t); len(c.faults) > 0 {
		return false, fmt.Errorf("%v cannot be stored: %s", t, strings.Join(c.faults, "; "))
	}
	return c.shares, nil
}

type checker struct {
	seen   map[reflect.Type]bool
	shares bool
	faults []string
}

func (c *checker) fault(format string, args ...any) {
	c.faults = append(c.faults, fmt.Sprintf(format, args...))
}

func (c *checker) walk(t reflect.Type) {
	if c.seen[t] || t == reflect.TypeFor[time.Time]() {
		return
	}
	c.seen[t] = true
	if marshalsItself(t) {
		c.shares = true
		c.checkOwnMethods(t)
		return
	}
	switch t.Kind() {
	case reflect.Map:
		c.walk(t.Key())
		fallthrough
	case reflect.Slice, reflect.Pointer:
		c.shares = true
		fallthrough
	case reflect.Array:
		c.walk(t.Elem())
	case reflect.Struct:
		c.walkFields(t)
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer, reflect.Uintptr, reflect.Complex64, reflect.Complex128:
		c.fault("it holds a %v, which needs a type with MarshalBinary and UnmarshalBinary around it", t)
	default:
	}
}

func marshalsItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()) && p.Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]())
}

// checkOwnMethods refuses methods that may be those of an embedded field, which know nothing of the others.
func (c *checker) checkOwnMethods(t reflect.Type) {
	if t.Kind() != reflect.Struct || t.NumField() == 1 {
		return
	}
	for f := range t.Fields() {
		if f.Anonymous && marshalsItself(f.Type) {
			c.fault("%v would be stored as its embedded %v alone, so give that field a name", t, f.Type)
		}
	}
}

func (c *checker) walkFields(t reflect.Type) {
	for f := range t.Fields() {
		tag, tagged := f.Tag.Lookup("cbor")
		if !tagged {
			tag = f.Tag.Get("json")
		}
		switch {
		case f.Name == "_":
		case !f.IsExported() && (!f.Anonymous || f.Type.Kind() != reflect.Struct):
			c.fault("the field %s of %v is not exported, so export it or add MarshalBinary and UnmarshalBinary", f.Name, t)
		case tag == "-":
			c.fault("the tag of the field %s of %v leaves it out, so give it the tag cbor:%[1]q", f.Name, t)
		default:
			c.walk(f.Type)
		}
	}
}
