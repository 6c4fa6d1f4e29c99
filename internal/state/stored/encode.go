package stored

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/gale-stream/gale/internal/wire/codec"
)

// maxDepth bounds the nesting of pointers, slices and maps in encoding and decoding, and so the
// stack. It is more than a [Vet] lets pass, and than format 1 could hold.
const maxDepth = 1 << 17

var errTooDeep = errors.New("the value is cyclic, or nested too deep")

var pointerMark = appendHead(nil, majorTag, tagPointer)

type encoder struct {
	data  []byte
	depth int
	// scratch is for what must be encoded before its length is known.
	scratch []byte
}

func (e *encoder) value(f *form, v reflect.Value) error {
	switch kind := v.Kind(); {
	case f.writer != nil:
		data, err := f.writer.Marshal(address(v), e.scratch[:0])
		e.tagged(tagMethods+uint64(f.writer.Scheme), data)
		return err
	case f.isTime:
		e.scratch = codec.AppendTime(e.scratch[:0], *(*time.Time)(address(v)))
		e.tagged(tagTime, e.scratch)
		return nil
	case kind == reflect.Struct:
		return e.fields(f, v)
	case kind == reflect.Array:
		return e.elements(f, v)
	case f.elem != nil:
		return e.referent(f, v)
	default:
		return e.scalar(v)
	}
}

func (e *encoder) tagged(tag uint64, content []byte) {
	e.data = appendString(appendHead(e.data, majorTag, tag), majorBytes, content)
}

func (e *encoder) scalar(v reflect.Value) error {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		e.data = appendString(e.data, majorText, v.String())
	case v.CanInt() && v.Int() < 0:
		e.data = appendHead(e.data, majorNegative, uint64(^v.Int()))
	case v.CanInt():
		e.data = appendHead(e.data, majorUint, uint64(v.Int()))
	case v.CanUint():
		e.data = appendHead(e.data, majorUint, v.Uint())
	case kind == reflect.Float32: // whose NaNs a conversion would change
		e.data = binary.BigEndian.AppendUint32(append(e.data, firstFloat32), *(*uint32)(address(v)))
	case kind == reflect.Float64:
		e.data = binary.BigEndian.AppendUint64(append(e.data, firstFloat64), math.Float64bits(v.Float()))
	case kind == reflect.Bool && v.Bool():
		e.data = append(e.data, firstTrue)
	case kind == reflect.Bool:
		e.data = append(e.data, firstFalse)
	case v.CanComplex():
		pair := asPair(v)
		return e.elements(formOf(pair.Type()), pair)
	default:
		return fmt.Errorf("a %v cannot be stored", v.Type())
	}
	return nil
}

// asPair returns the memory of a complex number as an array of two floats.
func asPair(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Complex64 {
		return reflect.ValueOf((*[2]float32)(address(v))).Elem()
	}
	return reflect.ValueOf((*[2]float64)(address(v))).Elem()
}

func (e *encoder) fields(f *form, v reflect.Value) error {
	n := 0
	for _, fd := range f.fields {
		if !fd.leftOut(v) {
			n++
		}
	}
	e.data = appendHead(e.data, majorMap, uint64(n))
	for _, fd := range f.fields {
		if fd.leftOut(v) {
			continue
		}
		e.data = appendString(e.data, majorText, fd.name)
		if err := e.value(fd.form, fd.of(v)); err != nil {
			return err
		}
	}
	return nil
}

// leftOut looks at the field's memory, since reflect's IsZero is also true of a negative zero.
func (f *field) leftOut(parent reflect.Value) bool {
	if !f.sparse {
		return false
	}
	memory := unsafe.Slice((*byte)(address(f.of(parent))), f.Type.Size())
	return !slices.ContainsFunc(memory, func(b byte) bool { return b != 0 })
}

func (e *encoder) elements(f *form, v reflect.Value) (err error) {
	if f.holdsBytes() {
		e.data = appendString(e.data, majorBytes, v.Bytes())
		return nil
	}
	e.data = appendHead(e.data, majorArray, uint64(v.Len()))
	for i := 0; i < v.Len() && err == nil; i++ {
		err = e.value(f.elem, v.Index(i))
	}
	return err
}

// referent appends a pointer, slice or map.
func (e *encoder) referent(f *form, v reflect.Value) (err error) {
	if v.IsNil() {
		e.data = append(e.data, firstNull)
		return nil
	}
	if e.depth == maxDepth {
		return errTooDeep
	}
	e.depth++
	switch v.Kind() {
	case reflect.Slice:
		err = e.elements(f, v)
	case reflect.Map:
		err = e.entries(f, v)
	default:
		err = e.pointee(f, v)
	}
	e.depth--
	return err
}

func (e *encoder) entries(f *form, v reflect.Value) error {
	e.data = appendHead(e.data, majorMap, uint64(v.Len()))
	key, elem := f.key.blank(), f.elem.blank()
	for entry := v.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		elem.SetIterValue(entry)
		if err := e.value(f.key, key); err != nil {
			return err
		}
		if err := e.value(f.elem, elem); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) pointee(f *form, v reflect.Value) error {
	start := len(e.data)
	if err := e.value(f.elem, v.Elem()); err != nil {
		return err
	}
	if item := e.data[start:]; item[0] == firstNull || bytes.HasPrefix(item, pointerMark) {
		e.data = slices.Insert(e.data, start, pointerMark...)
	}
	return nil
}
