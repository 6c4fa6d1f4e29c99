package codec

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// A run has one of three forms. Values that are nothing but numbers are their memory. Several values of a shallow
// type are a [table]. Otherwise each value has its length before it, so that one which does not decode spares the rest.

func (c *untyped) packed() bool { return c.plan.flat && c.plan.size <= MaxSize }

// AppendAll appends a run of the first values, and returns how many. It takes at least one, and stops near the limit
// on the length of dst, or at a value that cannot be encoded, and returns its error. It passes the limit by about
// [MaxSize] at most.
func (c *Codec[T]) AppendAll(dst []byte, values []T, limit int) (_ []byte, n int, err error) {
	return c.plain.appendAll(dst, unsafe.Pointer(unsafe.SliceData(values)), len(values), limit)
}

func (c *untyped) appendAll(dst []byte, values unsafe.Pointer, count, limit int) (_ []byte, n int, err error) {
	if c.packed() {
		if n = count; c.plan.size > 0 {
			n = min(n, 1+max(limit-len(dst), 0)/c.plan.size)
		}
		return append(dst, bytesAt(values, n*c.plan.size)...), n, nil
	}
	if c.plan.shallow {
		t := table{c.plan, values, count}
		for t.rows = t.within(min(limit-len(dst), MaxSize/2)); t.rows > 1; t.rows /= 2 {
			if out, ok := t.append(dst, len(dst)+min(2*limit, MaxSize/2)); ok {
				return out, t.rows, nil
			}
		}
		count = min(count, 1)
	}
	var e encoder
	for ; n < count && (n == 0 || len(dst) < limit); n++ {
		at := len(dst)
		if dst, err = c.encode(&e, append(dst, 0), unsafe.Add(values, n*c.plan.size)); err != nil {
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
func (c *Codec[T]) CheckRun(src []byte, n int) error { return c.plain.checkRun(src, n) }

func (c *untyped) checkRun(src []byte, n int) error {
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
	clear(values)
	return c.plain.decodeAll(src, unsafe.Pointer(unsafe.SliceData(values)), len(values), slab, failed)
}

func (c *untyped) decodeAll(src []byte, values unsafe.Pointer, count int, slab *Slab, failed func(i int, err error)) error {
	if c.packed() {
		if len(src) != count*c.plan.size {
			return c.failed("decode", errLength)
		}
		copy(bytesAt(values, len(src)), src)
		return nil
	}
	if c.plan.shallow && count > 1 {
		if err := (table{c.plan, values, count}).fill(src); err != nil {
			return c.failed("decode", err)
		}
		return nil
	}
	d := decoder{slab: slab}
	for i := range count {
		size, rest, err := length(src, 0)
		if err != nil || size > len(rest) {
			return c.failed("decode", errLength)
		}
		if err := c.decode(&d, rest[:size], unsafe.Add(values, i*c.plan.size)); err != nil {
			failed(i, err)
		}
		src = rest[size:]
	}
	if len(src) > 0 {
		return c.failed("decode", errTrailing)
	}
	return nil
}
