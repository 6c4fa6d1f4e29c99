package stored

import (
	"bytes"
	"errors"
	"reflect"
	"unsafe"

	"github.com/gale-stream/gale/internal/wire/codec"
)

// A Vet returns why a value would not come back from storage: a marshalling method fails in either
// direction, it is cyclic or nested too deep, or two keys of a map would be stored alike. It runs user code.
//
// passed, if not nil, is a value that has passed before and not been changed since. Elements of slices
// that v shares with it are not looked at again, so appending to a slice costs only what was appended.
type Vet[T any] func(v, passed *T) error

// VetFor returns the Vet of a type that has passed [Check], or nil if all its values can be stored.
func VetFor[T any]() Vet[T] {
	f := formOf(reflect.TypeFor[T]())
	if !f.fallible {
		return nil
	}
	offsets, inSlices := fallibleSlices(f, 0)
	return func(v, passed *T) error {
		if inSlices && passed != nil && addsNothing(offsets, unsafe.Pointer(v), unsafe.Pointer(passed)) {
			return nil
		}
		return vet(f, reflect.ValueOf(v).Elem(), reflect.ValueOf(passed).Elem(), 0)
	}
}

// fallibleSlices returns the offsets of the slices that may fail in a value at an offset, and whether nothing else may.
func fallibleSlices(f *form, at uintptr) (offsets []uintptr, all bool) {
	switch kind := f.typ.Kind(); {
	case !f.fallible:
		return nil, true
	case f.writer == nil && kind == reflect.Slice:
		return []uintptr{at}, true
	case f.writer != nil || kind != reflect.Struct:
		return nil, false
	}
	for _, fd := range f.fields {
		more, all := fallibleSlices(fd.form, at+fd.Offset)
		if !all {
			return nil, false
		}
		offsets = append(offsets, more...)
	}
	return offsets, true
}

// addsNothing reports whether each of some slices of v is a prefix of that of passed. Most writes are such, and
// need no reflection.
func addsNothing(offsets []uintptr, v, passed unsafe.Pointer) bool {
	for _, at := range offsets {
		now, before := *(*[]struct{})(unsafe.Add(v, at)), *(*[]struct{})(unsafe.Add(passed, at))
		if len(now) > len(before) || len(now) > 0 && unsafe.Pointer(unsafe.SliceData(now)) != unsafe.Pointer(unsafe.SliceData(before)) {
			return false
		}
	}
	return true
}

// vet checks v. passed is the zero Value if no earlier value is known to have passed. depth counts the pointers,
// slices and maps around v.
func vet(f *form, v, passed reflect.Value, depth int) (err error) {
	switch kind := v.Kind(); {
	case f.writer != nil:
		data, err := f.writer.Marshal(address(v), nil)
		if err != nil {
			return err
		}
		return f.writer.Unmarshal(address(f.blank()), bytes.Clone(data))
	case !f.fallible:
		return nil
	case kind == reflect.Struct:
		return vetFields(f, v, passed, depth)
	case kind == reflect.Array:
		return vetElements(f, v, passed, 0, depth)
	case v.IsNil():
		return nil
	case depth == codec.MaxDepth:
		return codec.ErrTooDeep
	case kind == reflect.Slice:
		return vetElements(f, v, passed, shared(v, passed), depth+1)
	case kind == reflect.Map:
		return vetEntries(f, v, passed, depth+1)
	default:
		return vet(f.elem, v.Elem(), reflect.Indirect(passed), depth+1)
	}
}

func vetFields(f *form, v, passed reflect.Value, depth int) error {
	for _, fd := range f.fields {
		var before reflect.Value
		if passed.IsValid() {
			before = fd.of(passed)
		}
		if err := vet(fd.form, fd.of(v), before, depth); err != nil {
			return err
		}
	}
	return nil
}

// shared returns how many of a slice's first elements lie in the memory of another.
func shared(v, other reflect.Value) int {
	size := v.Type().Elem().Size()
	if !other.IsValid() || size == 0 {
		return 0
	}
	start, end := other.Pointer(), other.Pointer()+uintptr(other.Len())*size
	if v.Pointer() < start || v.Pointer() >= end {
		return 0
	}
	return int((end - v.Pointer()) / size)
}

func vetElements(f *form, v, passed reflect.Value, from, depth int) error {
	for i := from; i < v.Len(); i++ {
		var before reflect.Value
		if passed.IsValid() && i < passed.Len() {
			before = passed.Index(i)
		}
		if err := vet(f.elem, v.Index(i), before, depth); err != nil {
			return err
		}
	}
	return nil
}

func vetEntries(f *form, v, passed reflect.Value, depth int) error {
	if f.keysMayMerge {
		if err := vetKeys(f, v); err != nil {
			return err
		}
	}
	elem, held := f.elem.blank(), f.elem.blank()
	for entry := v.MapRange(); f.elem.fallible && entry.Next(); {
		elem.SetIterValue(entry)
		var before reflect.Value
		if passed.IsValid() {
			before = passed.MapIndex(entry.Key())
		}
		if before.IsValid() {
			held.Set(before)
			before = held
		}
		if err := vet(f.elem, elem, before, depth); err != nil {
			return err
		}
	}
	return nil
}

var errKeysAlike = errors.New("two keys of a map would be stored alike; if they are times, convert them with UTC")

// vetKeys encodes and decodes a map's keys.
func vetKeys(f *form, v reflect.Value) error {
	back := reflect.MakeMapWithSize(reflect.MapOf(f.key.typ, reflect.TypeFor[bool]()), v.Len())
	key := f.key.blank()
	var e encoder
	for entry := v.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		e.data = e.data[:0]
		if err := e.value(f.key, key); err != nil {
			return err
		}
		key.SetZero()
		d := decoder{reader: reader{e.data}}
		if err := d.value(f.key, key); err != nil {
			return err
		}
		back.SetMapIndex(key, reflect.ValueOf(true))
	}
	if back.Len() < v.Len() {
		return errKeysAlike
	}
	return nil
}
