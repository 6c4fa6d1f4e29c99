package weight

import (
	"reflect"
	"unsafe"
)

const (
	// Beyond a depth of shallow, a walk may be in a cycle, and from then on follows no reference twice.
	shallow = 12
	// deepest is the depth beyond which nothing is weighed.
	deepest = 10_000
)

// walk follows the references of one value. Its methods return the bytes that they find.
type walk struct {
	depth int
	seen  map[target]struct{}
}

// target is what a reference leads to. A struct and its first field have the same address.
type target struct {
	address uintptr
	scale   *Scale
}

// beyond weighs what the value at v refers to.
func (w *walk) beyond(s *Scale, v unsafe.Pointer) int {
	bytes := s.inLengths(v)
	if len(s.parts) == 0 || w.depth == deepest {
		return bytes
	}
	w.depth++
	for i := range s.parts {
		bytes += w.follow(&s.parts[i], unsafe.Add(v, s.parts[i].offset))
	}
	w.depth--
	return bytes
}

func (w *walk) follow(p *part, at unsafe.Pointer) int {
	if p.kind == reflect.Array {
		return w.each(p.elem, at, p.typ.Len())
	}
	address := *(*unsafe.Pointer)(at) // the first word is nil in any reference that is
	switch {
	case address == nil:
		return 0
	case p.kind == reflect.Interface:
		return w.dynamic(p, *(*[2]unsafe.Pointer)(at))
	case w.repeats(target{uintptr(address), p.elem}):
		return 0
	case p.kind == reflect.Pointer:
		return p.elem.size + w.beyond(p.elem, address)
	case p.kind == reflect.Slice:
		n := len(*(*[]byte)(at)) // which counts elements, whatever their type
		return n*p.elem.size + w.each(p.elem, address, n)
	}
	return w.entries(p, address)
}

func (w *walk) repeats(t target) bool {
	if w.seen == nil {
		if w.depth <= shallow {
			return false
		}
		w.seen = map[target]struct{}{}
	}
	_, seen := w.seen[t]
	w.seen[t] = struct{}{}
	return seen
}

func (w *walk) each(s *Scale, first unsafe.Pointer, n int) (bytes int) {
	for i := range n {
		bytes += w.beyond(s, unsafe.Add(first, i*s.size))
	}
	return bytes
}

// dynamic weighs what an interface holds. Only a type that marshals itself can have one.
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
	bytes := e.whole.Len() * (p.key.size + p.elem.size)
	if !p.key.fixed() || !p.elem.fixed() {
		key, elem := e.key.Addr().UnsafePointer(), e.elem.Addr().UnsafePointer()
		for e.iter.Reset(e.whole); e.iter.Next(); {
			e.key.SetIterKey(&e.iter)
			e.elem.SetIterValue(&e.iter)
			bytes += w.beyond(p.key, key) + w.beyond(p.elem, elem)
		}
		e.iter.Reset(reflect.Value{})
		e.key.SetZero()
		e.elem.SetZero()
	}
	e.whole.SetZero()
	p.entries.Put(e)
	return bytes
}
