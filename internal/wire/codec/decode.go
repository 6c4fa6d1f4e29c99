package codec

import (
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"time"
	"unsafe"
)

var (
	errShort    = errors.New("the data ends too soon")
	errTrailing = errors.New("the data goes on after the value")
	errLength   = errors.New("a length is malformed")
	errFlag     = errors.New("a bool or a pointer's mark is neither 0 nor 1")
	errSameKey  = errors.New("a map has the same key twice")
)

// A decoder's methods fill the zeroed part at p from the start of src, and return the rest of src.
type decoder struct {
	budget
	slab  *Slab
	times timeReader
}

func (d *decoder) value(src []byte, pl *plan, base unsafe.Pointer) (_ []byte, err error) {
	for i := range pl.steps {
		s := &pl.steps[i]
		p := unsafe.Add(base, s.offset)
		switch s.op {
		case opCopy:
			src, err = fill(src, p, s.n)
		case opBools:
			src, err = fillBools(src, p, s.n)
		case opString:
			var text []byte
			text, src, err = d.counted(src)
			if len(text) > 0 {
				*(*string)(p) = unsafe.String(&text[0], len(text))
			}
		case opArray:
			src, err = d.elements(src, s.elem, p, s.n)
		case opSlice:
			src, err = d.slice(src, s, p)
		case opMap:
			src, err = d.entries(src, s, p)
		case opPointer:
			src, err = d.pointer(src, s, p)
		case opTime:
			*(*time.Time)(p), src, err = d.times.read(src)
		case opMethods:
			var data []byte
			if data, src, err = d.counted(src); err == nil {
				err = s.methods.Unmarshal(p, data) // a copy, in case the method keeps it
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return src, nil
}

func fill(src []byte, p unsafe.Pointer, n int) ([]byte, error) {
	if len(src) < n {
		return nil, errShort
	}
	return src[copy(bytesAt(p, n), src):], nil
}

func fillBools(src []byte, p unsafe.Pointer, n int) ([]byte, error) {
	for _, b := range src[:min(n, len(src))] {
		if b > 1 {
			return nil, errFlag
		}
	}
	return fill(src, p, n)
}

// length reads a uvarint from which bias is taken, so that nil is -1 with a bias of 1.
func length(src []byte, bias uint64) (n int, rest []byte, err error) {
	if len(src) > 0 && src[0] < 0x80 {
		return int(src[0]) - int(bias), src[1:], nil
	}
	u, width := binary.Uvarint(src)
	switch {
	case width == 0:
		return 0, nil, errShort
	case width < 0 || u > math.MaxInt+bias:
		return 0, nil, errLength
	}
	return int(u - bias), src[width:], nil
}

// counted reads a length, and returns a copy of that many bytes.
func (d *decoder) counted(src []byte) (data, rest []byte, err error) {
	n, src, err := length(src, 0)
	if err != nil {
		return nil, nil, err
	}
	if n > len(src) || !d.claim(n, 1) {
		return nil, nil, errShort
	}
	return d.slab.clone(src[:n]), src[n:], nil
}

// descend starts on n referents that take at least each bytes. The caller lowers depth after them.
func (d *decoder) descend(n, each int) error {
	if !d.claim(n, each) {
		return errShort
	}
	if d.depth++; d.depth > MaxDepth {
		return ErrTooDeep
	}
	return nil
}

func (d *decoder) elements(src []byte, elem *plan, p unsafe.Pointer, n int) (_ []byte, err error) {
	if elem.flat {
		return fill(src, p, n*elem.size)
	}
	for i := 0; i < n && err == nil; i++ {
		src, err = d.value(src, elem, unsafe.Add(p, i*elem.size))
	}
	return src, err
}

func (d *decoder) slice(src []byte, s *step, p unsafe.Pointer) ([]byte, error) {
	n, src, err := length(src, 1)
	if err != nil || n < 0 {
		return src, err
	}
	if err := d.descend(n, s.elem.least); err != nil {
		return nil, err
	}
	switch {
	case n == 0: // all empty slices look alike
		*(*[]byte)(p) = []byte{}
	case s.elem.flat && s.elem.size == 1:
		if n > len(src) {
			return nil, errShort
		}
		*(*[]byte)(p), src = d.slab.clone(src[:n]), src[n:]
	default:
		v := s.value(p)
		v.Grow(n)
		v.SetLen(n)
		src, err = d.elements(src, s.elem, v.UnsafePointer(), n)
	}
	d.depth--
	return src, err
}

func (d *decoder) entries(src []byte, s *step, p unsafe.Pointer) ([]byte, error) {
	n, src, err := length(src, 1)
	if err != nil || n < 0 {
		return src, err
	}
	if n > 1 && s.key.least == 0 { // the key has one value, and no input bounds n
		return nil, errSameKey
	}
	if err := d.descend(n, s.key.least+s.elem.least); err != nil {
		return nil, err
	}
	m := reflect.MakeMapWithSize(s.typ, n)
	held := s.entries.Get().(*entry)
	defer s.release(held)
	key, elem := held.addresses()
	for range n {
		if src, err = d.value(src, s.key, key); err != nil {
			return nil, err
		}
		if src, err = d.value(src, s.elem, elem); err != nil {
			return nil, err
		}
		m.SetMapIndex(held.key, held.elem)
		held.clear()
	}
	if m.Len() != n {
		return nil, errSameKey
	}
	s.value(p).Set(m)
	d.depth--
	return src, nil
}

func (d *decoder) pointer(src []byte, s *step, p unsafe.Pointer) ([]byte, error) {
	var present bool
	src, err := fillBools(src, unsafe.Pointer(&present), 1)
	if !present {
		return src, err
	}
	if err := d.descend(1, s.elem.least); err != nil {
		return nil, err
	}
	target := reflect.New(s.typ.Elem()).UnsafePointer()
	*(*unsafe.Pointer)(p) = target
	src, err = d.value(src, s.elem, target)
	d.depth--
	return src, err
}
