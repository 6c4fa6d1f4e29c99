package codec

import (
	"encoding/binary"
	"slices"
	"time"
	"unsafe"
)

// An encoder's methods append to dst the part at p. The caller has claimed the least that it takes.
type encoder struct {
	budget
	times timeWriter
}

func (e *encoder) value(dst []byte, pl *plan, base unsafe.Pointer) (_ []byte, err error) {
	for i := range pl.steps {
		s := &pl.steps[i]
		p := unsafe.Add(base, s.offset)
		switch s.op {
		case opCopy, opBools:
			dst = append(dst, bytesAt(p, s.n)...)
		case opString:
			text := *(*string)(p)
			if !e.claim(len(text), 1) {
				return nil, errTooLarge
			}
			dst = append(binary.AppendUvarint(dst, uint64(len(text))), text...)
		case opArray:
			dst, err = e.elements(dst, s.elem, p, s.n)
		case opSlice:
			dst, err = e.slice(dst, s, p)
		case opMap:
			dst, err = e.entries(dst, s, p)
		case opPointer:
			dst, err = e.pointer(dst, s, p)
		case opTime:
			dst, err = e.time(dst, *(*time.Time)(p))
		case opMethods:
			dst, err = e.marshalled(dst, s, p)
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// descend starts on n referents that take at least each bytes. The caller lowers depth after them.
func (e *encoder) descend(n, each int) error {
	if !e.claim(n, each) {
		return errTooLarge
	}
	if e.depth++; e.depth > MaxDepth {
		return ErrTooDeep
	}
	return nil
}

func (e *encoder) elements(dst []byte, elem *plan, p unsafe.Pointer, n int) (_ []byte, err error) {
	if elem.flat {
		return append(dst, bytesAt(p, n*elem.size)...), nil
	}
	for i := 0; i < n && err == nil; i++ {
		dst, err = e.value(dst, elem, unsafe.Add(p, i*elem.size))
	}
	return dst, err
}

func (e *encoder) slice(dst []byte, s *step, p unsafe.Pointer) ([]byte, error) {
	header := *(*[]byte)(p) // its length counts elements, whatever their type
	if header == nil {
		return append(dst, 0), nil
	}
	if err := e.descend(len(header), s.elem.least); err != nil {
		return nil, err
	}
	dst = binary.AppendUvarint(dst, uint64(len(header))+1)
	dst, err := e.elements(dst, s.elem, unsafe.Pointer(unsafe.SliceData(header)), len(header))
	e.depth--
	return dst, err
}

func (e *encoder) entries(dst []byte, s *step, p unsafe.Pointer) (_ []byte, err error) {
	m := s.value(p)
	if m.IsNil() {
		return append(dst, 0), nil
	}
	if err := e.descend(m.Len(), s.key.least+s.elem.least); err != nil {
		return nil, err
	}
	dst = binary.AppendUvarint(dst, uint64(m.Len())+1)
	held := s.entries.Get().(*entry)
	defer s.release(held)
	key, elem := held.addresses()
	for held.iter.Reset(m); held.iter.Next(); {
		held.key.SetIterKey(&held.iter)
		held.elem.SetIterValue(&held.iter)
		if dst, err = e.value(dst, s.key, key); err != nil {
			return nil, err
		}
		if dst, err = e.value(dst, s.elem, elem); err != nil {
			return nil, err
		}
	}
	e.depth--
	return dst, nil
}

func (e *encoder) pointer(dst []byte, s *step, p unsafe.Pointer) ([]byte, error) {
	target := *(*unsafe.Pointer)(p)
	if target == nil {
		return append(dst, 0), nil
	}
	if err := e.descend(1, s.elem.least); err != nil {
		return nil, err
	}
	dst, err := e.value(append(dst, 1), s.elem, target)
	e.depth--
	return dst, err
}

func (e *encoder) time(dst []byte, t time.Time) ([]byte, error) {
	out := e.times.append(dst, t)
	if !e.claim(len(out)-len(dst)-leastTime, 1) {
		return nil, errTooLarge
	}
	return out, nil
}

func (e *encoder) marshalled(dst []byte, s *step, p unsafe.Pointer) ([]byte, error) {
	// The method works in dst's spare capacity, past room for the length, and cannot harm the rest.
	spare := min(len(dst)+binary.MaxVarintLen32, cap(dst))
	data, err := s.methods.Marshal(p, dst[spare:spare])
	if err != nil {
		return nil, err
	}
	if !e.claim(len(data), 1) {
		return nil, errTooLarge
	}
	dst = slices.Grow(dst, binary.MaxVarintLen32+len(data)) // so that the method has room next time
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...), nil
}
