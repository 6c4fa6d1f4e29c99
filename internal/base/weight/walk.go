package weight

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"unsafe"
)

// These bound the work for one tuple.
const (
	// A longer slice or array, and a larger map, is estimated from a random sample of so many of its members.
	sampledElements, sampledEntries = 64, 16
	// Once a walk has visited hurryAfter values, one member is a sample. After stopAfter it follows no more references.
	hurryAfter, stopAfter = 256, 1024
	// remembered is for how many references, from the tuple down, a walk notices that a cycle leads back to them.
	remembered = 8
	// heaviest is the most bytes that an estimate comes to.
	heaviest = 1 << 30
)

// walk follows the references of one value. Its methods return the bytes that they find.
type walk struct {
	visited int
	// path holds the first of the depth references that have led to the present value.
	depth int
	path  [remembered]uintptr
	// shared, if set, holds memory that weighs nothing.
	shared *Shared
}

// beyond weighs what the value at v refers to.
func (w *walk) beyond(s *Scale, v unsafe.Pointer) (bytes int) {
	w.visited++
	if w.shared == nil {
		bytes = s.inLengths(v)
	} else {
		bytes = w.shared.inLengths(s, v)
	}
	for i := 0; i < len(s.parts) && w.visited < stopAfter; i++ {
		bytes += w.follow(&s.parts[i], unsafe.Add(v, s.parts[i].offset))
	}
	return bytes
}

func (w *walk) follow(p *part, at unsafe.Pointer) int {
	if p.kind == reflect.Array {
		return w.each(p.elem, at, p.typ.Len())
	}
	address := *(*unsafe.Pointer)(at) // the first word is nil in any reference that is
	b := block{address: uintptr(address)}
	switch {
	case address == nil:
		return 0
	case p.kind == reflect.Interface:
		return w.dynamic(p, *(*[2]unsafe.Pointer)(at))
	case p.kind == reflect.Slice:
		b.length = len(*(*[]byte)(at)) // which counts elements, whatever their type
	}
	if slices.Contains(w.path[:min(w.depth, remembered)], b.address) || w.shared.has(b) {
		return 0
	}
	if w.depth < remembered {
		w.path[w.depth] = b.address
	}
	w.depth++
	bytes := w.referent(p, address, b.length)
	w.depth--
	w.shared.note(b, bytes)
	return bytes
}

// referent weighs what a pointer, a map or a slice of n elements refers to.
func (w *walk) referent(p *part, address unsafe.Pointer, n int) int {
	switch p.kind {
	case reflect.Pointer:
		return p.elem.size + w.beyond(p.elem, address)
	case reflect.Slice:
		return n*p.elem.size + w.each(p.elem, address, n)
	}
	return w.entries(p, address)
}

// wants reports whether a sample that has so many members of at most most is to have another.
func (w *walk) wants(taken, most int) bool {
	return taken < most && (taken == 0 || w.visited < hurryAfter)
}

// estimate returns the bytes of n members, given those of a sample.
func estimate(bytes, taken, n int) int {
	if taken == n {
		return bytes
	}
	return int(min(float64(bytes)*float64(n)/float64(taken), heaviest))
}

// each weighs what n elements refer to. Its sample is spread evenly, from a random start.
func (w *walk) each(s *Scale, first unsafe.Pointer, n int) int {
	most, at, stride := n, 0, 1
	if n > sampledElements {
		most, at, stride = sampledElements, rand.IntN(n), n/sampledElements //nolint:gosec // A sample needs no secrecy.
	}
	bytes, taken := 0, 0
	for ; w.wants(taken, most); taken++ {
		bytes += w.beyond(s, unsafe.Add(first, at*s.size))
		if at += stride; at >= n {
			at -= n
		}
	}
	return estimate(bytes, taken, n)
}

// dynamic weighs what an interface holds. Only a protobuf message has one, for a oneof.
func (w *walk) dynamic(p *part, words [2]unsafe.Pointer) int {
	held := reflect.NewAt(p.typ, unsafe.Pointer(&words)).Elem().Elem()
	s, own := scaleOf(held.Type()), reflect.New(held.Type())
	own.Elem().Set(held)
	return s.size + w.beyond(s, own.UnsafePointer())
}

// entry holds a map, and one key and element of it, since those in the map have no address.
type entry struct {
	whole, key, elem reflect.Value
	iter             reflect.MapIter
}

func (w *walk) entries(p *part, m unsafe.Pointer) int {
	e := p.entries.Get().(*entry)
	*(*unsafe.Pointer)(e.whole.Addr().UnsafePointer()) = m
	n := e.whole.Len()
	bytes := n * (p.key.size + p.elem.size)
	if !p.key.fixed() || !p.elem.fixed() {
		key, elem := e.key.Addr().UnsafePointer(), e.elem.Addr().UnsafePointer()
		sample, taken := 0, 0
		for e.iter.Reset(e.whole); w.wants(taken, sampledEntries) && e.iter.Next(); taken++ {
			e.key.SetIterKey(&e.iter)
			e.elem.SetIterValue(&e.iter)
			sample += w.beyond(p.key, key) + w.beyond(p.elem, elem)
		}
		bytes += estimate(sample, taken, n)
		e.iter.Reset(reflect.Value{})
		e.key.SetZero()
		e.elem.SetZero()
	}
	e.whole.SetZero()
	p.entries.Put(e)
	return bytes
}
