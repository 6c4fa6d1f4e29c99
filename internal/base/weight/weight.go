// Package weight says how much memory tuples hold, so that one limit can bound a queue both in tuples and in bytes.
//
// A tuple weighs 1, and an extra 1 for each whole [Unit] of its memory. So tuples that together weigh n are at most n,
// and hold less than n KiB. Most tuples have no extra weight, and then the limits count tuples.
//
// A tuple's memory is what its encoding would read, whether or not other tuples share that, but see [Shared]. No user
// code runs, so of a type that marshals itself only the lengths of its own strings and slices count: other goroutines
// may be changing what it refers to. Spare capacity is left out.
//
// The work for one tuple is bounded, so the weight of an intricate one is a random estimate. Whoever adds a weight to
// an account must keep it, to take the same off again.
package weight

import (
	"reflect"
	"slices"
	"unsafe"
)

const (
	// Unit is the number of bytes that weigh as much as a tuple.
	Unit = 1 << 10
	// Slight is the size up to which a type that refers to nothing needs no scale.
	Slight = 128
	// Every is after how many tuples a loop weighs what it has gathered, while none has extra weight.
	Every = 16
)

// Scale weighs the values of one type, by a plan that is made once. It is safe for concurrent use.
// On the nil Scale, every value has 0 bytes.
type Scale struct {
	size int
	// lengths holds the strings, and the slices whose elements are not looked into. parts holds the references to follow.
	lengths []length
	parts   []part
}

// For returns the scale of T. It is nil if all values of T are [Slight].
func For[T any]() *Scale { return of(reflect.TypeFor[T]()) }

func of(t reflect.Type) *Scale {
	if s := scaleOf(t); s.size > Slight || !s.fixed() {
		return s
	}
	return nil
}

// Bytes returns the memory of a value. s must be the scale of T.
func Bytes[T any](s *Scale, v *T) int { return s.bytes(unsafe.Pointer(v)) }

// Extra returns the sum of the values' extra weights. s must be the scale of T.
func Extra[T any](s *Scale, values []T) int { return RunOf(s, values).Extra() }

// Run is a slice of values with their scale, and with their type hidden.
type Run struct {
	scale *Scale
	first unsafe.Pointer
	n     int
}

// RunOf returns some values as a run. s must be the scale of T.
func RunOf[T any](s *Scale, values []T) Run {
	return Run{s, unsafe.Pointer(unsafe.SliceData(values)), len(values)}
}

// Bytes returns the memory of the values.
func (r Run) Bytes() (bytes int) {
	for i := 0; r.scale != nil && i < r.n; i++ {
		bytes += r.scale.bytes(r.at(i))
	}
	return bytes
}

// Extra returns the sum of the values' extra weights.
func (r Run) Extra() int {
	if r.scale == nil {
		return 0
	}
	return r.scale.extra(r.first, r.n)
}

func (r Run) at(i int) unsafe.Pointer { return unsafe.Add(r.first, i*r.scale.size) }

func (s *Scale) fixed() bool { return len(s.lengths)+len(s.parts) == 0 }

func (s *Scale) bytes(v unsafe.Pointer) int {
	if s == nil {
		return 0
	}
	var w walk
	return s.size + w.beyond(s, v)
}

func (s *Scale) extra(first unsafe.Pointer, n int) (extra int) {
	switch {
	case s.fixed():
		return n * (s.size / Unit)
	case len(s.parts) == 0:
		for i := range n {
			extra += int(uint(s.size+s.inLengths(unsafe.Add(first, i*s.size))) / Unit)
		}
	case !slices.ContainsFunc(s.parts, part.leadsFurther):
		for i := range n {
			v := unsafe.Add(first, i*s.size)
			bytes := s.size + s.inLengths(v)
			for k := range s.parts {
				p := &s.parts[k]
				if to := *(*unsafe.Pointer)(unsafe.Add(v, p.offset)); to != nil {
					bytes += p.elem.size + p.elem.inLengths(to)
				}
			}
			extra += int(uint(bytes) / Unit)
		}
	default:
		for i := range n {
			extra += s.bytes(unsafe.Add(first, i*s.size)) / Unit
		}
	}
	return extra
}

// leadsFurther is false for a pointer to something that has no parts.
func (p part) leadsFurther() bool { return p.kind != reflect.Pointer || len(p.elem.parts) > 0 }

// length is a string or slice at an offset, whose elements take so many bytes each.
type length struct{ offset, each int }

// inLengths may read a length that a lock guards. That is one word, and nothing is reached by it, so any value will do.
//
//go:norace
func (s *Scale) inLengths(v unsafe.Pointer) (bytes int) {
	for _, l := range s.lengths {
		bytes += l.each * len(*(*string)(unsafe.Add(v, l.offset))) // a slice begins as a string does
	}
	return bytes
}
