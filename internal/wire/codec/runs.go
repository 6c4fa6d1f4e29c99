package codec

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// A run of values that are nothing but numbers is their memory. In any other, each value has its
// length before it, so that one which does not decode spares the rest.
func (c *Codec[T]) packed() bool { return c.plan.flat && c.plan.size <= MaxSize }

// AppendAll appends a run of the first values, and returns how many. It stops once dst has reached
// the limit, but not before the first, or at a value that cannot be encoded, and returns its error.
func (c *Codec[T]) AppendAll(dst []byte, values []T, limit int) (_ []byte, n int, err error) {
	if c.packed() {
		if n = len(values); c.plan.size > 0 {
			n = min(n, 1+max(limit-len(dst), 0)/c.plan.size)
		}
		return append(dst, bytesAt(unsafe.Pointer(unsafe.SliceData(values)), n*c.plan.size)...), n, nil
	}
	for ; n < len(values) && (n == 0 || len(dst) < limit); n++ {
		at := len(dst)
		if dst, err = c.Append(append(dst, 0), &values[n]); err != nil {
			return dst[:at], n, err
		}
		if size := len(dst) - at - 1; size < 0x80 {
			dst[at] = byte(size)
		} else {
			var prefix [binary.MaxVarintLen64]byte
			dst = slices.Replace(dst, at, at+1, binary.AppendUvarint(prefix[:0], uint64(size))...)
		}
	}
	return dst, n, nil
}

// CheckRun returns an error if src is too short for n values, before memory is spent on them.
func (c *Codec[T]) CheckRun(src []byte, n int) error {
	least := 1
	if c.packed() {
		least = c.plan.size
	}
	if len(src) < n*least {
		return c.failed("decode", errLength)
	}
	return nil
}

// DecodeAll fills values from a run of as many, as [Codec.Decode] would, and calls failed for each that
// does not decode. It returns an error if src is no such run.
func (c *Codec[T]) DecodeAll(src []byte, values []T, slab *Slab, failed func(i int, err error)) error {
	if c.packed() {
		if len(src) != len(values)*c.plan.size {
			return c.failed("decode", errLength)
		}
		copy(bytesAt(unsafe.Pointer(unsafe.SliceData(values)), len(src)), src)
		return nil
	}
	for i := range values {
		size, rest, err := length(src, 0)
		if err != nil || size > len(rest) {
			return c.failed("decode", errLength)
		}
		if err := c.Decode(rest[:size], &values[i], slab); err != nil {
			failed(i, err)
		}
		src = rest[size:]
	}
	if len(src) > 0 {
		return c.failed("decode", errTrailing)
	}
	return nil
}
