package stored

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/gale-stream/gale/internal/wire/codec"
)

// maxLost is how many lost fields are told apart. More are an error.
const maxLost = 1024

var format2Mark = appendHead(nil, majorTag, tagFormat2)

// A decoder's methods fill a zero value. Those that take a head read the rest of its item.
type decoder struct {
	reader
	isFormat1 bool
	depth     int
	lost      []LostField
	// within is the innermost field that is being read, for an error.
	within *field
}

// decode fills v, and returns the fields that it had no place for.
func decode(data []byte, v reflect.Value) ([]LostField, error) {
	data, marked := bytes.CutPrefix(data, format2Mark)
	d := decoder{reader: reader{data}, isFormat1: !marked}
	err := d.value(formOf(v.Type()), v)
	switch {
	case err != nil && d.within != nil:
		return nil, fmt.Errorf("in the field %q: %w", d.within.name, err)
	case err == nil && len(d.data) > 0:
		return nil, errMalformed
	}
	return d.lost, err
}

func mismatch(h head, v reflect.Value) error {
	return fmt.Errorf("%v does not fit the type %v", h, v.Type())
}

func (d *decoder) value(f *form, v reflect.Value) error {
	if v.Kind() == reflect.Pointer {
		return d.pointer(f, v)
	}
	if d.isFormat1 {
		if done, err := f.format1().read(d, v); done {
			return err
		}
	}
	h, err := d.head()
	for err == nil && h.is(tagPointer) { // the type has lost a pointer
		h, err = d.head()
	}
	switch m := h.major(); {
	case err != nil || h.first == firstNull:
		return err
	case h.open():
		return errMalformed
	case m == majorTag:
		return d.tagged(h, f, v)
	case m == majorArray || m == majorBytes:
		return d.list(h, f, v)
	case m == majorMap && v.Kind() == reflect.Map:
		return d.nested(func() error { return d.entries(h, f, v) })
	case m == majorMap && v.Kind() == reflect.Struct && !f.isTime:
		return d.fields(h, f, v)
	case m == majorText && v.Kind() == reflect.String:
		v.SetString(string(d.take(h.n)))
		return nil
	case setScalar(h, v):
		return nil
	}
	return mismatch(h, v)
}

// nested reads what a pointer, slice or map refers to.
func (d *decoder) nested(read func() error) error {
	if d.depth == maxDepth {
		return errTooDeep
	}
	d.depth++
	err := read()
	d.depth--
	return err
}

func (d *decoder) pointer(f *form, v reflect.Value) error {
	if len(d.data) > 0 && d.data[0] == firstNull {
		d.take(1)
		return nil
	}
	d.data = bytes.TrimPrefix(d.data, pointerMark)
	v.Set(reflect.New(f.elem.typ))
	return d.nested(func() error { return d.value(f.elem, v.Elem()) })
}

// setScalar sets a bool or a number, and reports whether it could hold exactly what was stored.
func setScalar(h head, v reflect.Value) bool {
	switch m := h.major(); {
	case m == majorUint && v.CanUint():
		v.SetUint(h.n)
		return v.Uint() == h.n
	case m <= majorNegative && h.n <= math.MaxInt64:
		n := int64(h.n)
		if m == majorNegative {
			n = ^n
		}
		if v.CanInt() {
			v.SetInt(n)
			return v.Int() == n
		}
		return float64(n) < 1<<63 && int64(float64(n)) == n && setFloat(float64(n), v)
	case h.first == firstFloat64:
		return setFloat(math.Float64frombits(h.n), v)
	case h.first == firstFloat32 && v.Kind() == reflect.Float32:
		*(*uint32)(address(v)) = uint32(h.n)
		return true
	case h.first == firstFloat32:
		return setFloat(float64(math.Float32frombits(uint32(h.n))), v)
	case h.first == firstFloat16 && h.n&0x7fff == 0x7c00: // the infinities of format 1
		return setFloat(math.Inf(-int(h.n>>15)), v)
	case (h.first == firstFalse || h.first == firstTrue) && v.Kind() == reflect.Bool:
		v.SetBool(h.first == firstTrue)
		return true
	}
	return false
}

func setFloat(x float64, v reflect.Value) bool {
	if !v.CanFloat() {
		return false
	}
	v.SetFloat(x)
	return v.Float() == x || math.IsNaN(x)
}

func (d *decoder) tagged(h head, f *form, v reflect.Value) error {
	content, err := d.byteString()
	if err != nil {
		return err
	}
	if h.is(tagTime) && f.isTime {
		*(*time.Time)(address(v)), content, err = codec.ReadTime(content)
		if len(content) > 0 {
			return errMalformed
		}
		return err
	}
	for _, methods := range f.readers {
		if h.is(tagMethods+uint64(methods.Scheme)) && !f.isTime {
			return methods.Unmarshal(address(v), bytes.Clone(content))
		}
	}
	return mismatch(h, v)
}

// list reads an array or a byte string.
func (d *decoder) list(h head, f *form, v reflect.Value) error {
	if v.CanComplex() {
		v = asPair(v)
		f = formOf(v.Type())
	}
	n, kind := int(h.n), v.Kind()
	switch {
	case kind != reflect.Slice && kind != reflect.Array, h.major() == majorBytes && f.elem.typ.Kind() != reflect.Uint8:
		return mismatch(h, v)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(f.typ, n, n))
		return d.nested(func() error { return d.elements(h, f, v) })
	case n > v.Len():
		return fmt.Errorf("%d elements do not fit the type %v", n, f.typ)
	}
	return d.elements(h, f, v)
}

func (d *decoder) elements(h head, f *form, v reflect.Value) (err error) {
	if h.major() == majorBytes {
		copy(v.Bytes(), d.take(h.n))
		return nil
	}
	for i := 0; i < int(h.n) && err == nil; i++ {
		err = d.value(f.elem, v.Index(i))
	}
	return err
}

var errSameKey = errors.New("two keys of a map would become one")

func (d *decoder) entries(h head, f *form, v reflect.Value) error {
	v.Set(reflect.MakeMapWithSize(f.typ, int(h.n)))
	key, elem := f.key.blank(), f.elem.blank()
	for range h.n {
		if err := d.value(f.key, key); err != nil {
			return err
		}
		if err := d.value(f.elem, elem); err != nil {
			return err
		}
		v.SetMapIndex(key, elem)
		key.SetZero()
		elem.SetZero()
	}
	// Format 1 wrote times that differ only in their locations alike, and has no more to give.
	if v.Len() < int(h.n) && (!d.isFormat1 || !f.keysMayMerge) {
		return errSameKey
	}
	return nil
}

func (d *decoder) fields(h head, f *form, v reflect.Value) error {
	for range h.n {
		name, err := d.name()
		if err != nil {
			return err
		}
		fd, parent := f.byName[string(name)], v
		if d.isFormat1 {
			fd, parent = f.format1().byName[string(name)].follow(v)
		}
		if fd == nil {
			err = d.lose(LostField{Name: string(name), Of: f.typ})
		} else {
			err = d.field(fd, parent)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) field(fd *field, parent reflect.Value) error {
	outer := d.within
	d.within = fd
	if err := d.value(fd.form, fd.of(parent)); err != nil {
		return err
	}
	d.within = outer
	return nil
}

// name reads a field's name. In format 1 it is a number if the field's tag has keyasint.
func (d *decoder) name() ([]byte, error) {
	h, err := d.head()
	switch m := h.major(); {
	case err != nil:
		return nil, err
	case m == majorText && !h.open():
		return d.take(h.n), nil
	case m == majorUint:
		return strconv.AppendUint(nil, h.n, 10), nil
	case m == majorNegative:
		return strconv.AppendInt(nil, ^int64(h.n), 10), nil
	}
	return nil, fmt.Errorf("%v is no name of a field", h)
}

// lose skips the value of a field.
func (d *decoder) lose(f LostField) error {
	if !slices.Contains(d.lost, f) {
		d.lost = append(d.lost, f)
	}
	if len(d.lost) > maxLost {
		return fmt.Errorf("a map does not fit the type %v", f.Of)
	}
	_, err := d.item()
	return err
}
