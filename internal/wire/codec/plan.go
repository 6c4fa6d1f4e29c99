package codec

import (
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// A plan says how to encode one type. Nested structs are part of their parent's plan.
type plan struct {
	steps []step
	// size is that of a value in memory.
	size int
	// least is the length of the shortest encoding, in which all is nil or empty.
	least int
	// flat means that a value's memory is its encoding.
	flat bool
	// shallow means that a value holds only numbers, bools, strings and times.
	shallow bool
}

// A step handles the part of a value that starts at offset.
type step struct {
	op     op
	offset int
	// n is the number of bytes of opCopy and opBools, or of elements of opArray.
	n         int
	typ       reflect.Type
	key, elem *plan
	methods   *Methods
	// entries holds the *entry values of opMap.
	entries *sync.Pool
}

type op uint8

const (
	opCopy op = iota
	opBools
	opString
	opArray
	opSlice
	opMap
	opPointer
	opTime
	opMethods
)

// add appends a step, or lengthens the last one if s carries on where it ends.
func (p *plan) add(s step) {
	if len(p.steps) > 0 && (s.op == opCopy || s.op == opBools) {
		if last := &p.steps[len(p.steps)-1]; last.op == s.op && last.offset+last.n == s.offset {
			last.n += s.n
			return
		}
	}
	p.steps = append(p.steps, s)
}

// finish derives the rest of the plan from its steps.
func (p *plan) finish(t reflect.Type) {
	p.size = int(t.Size())
	copied := 0
	for _, s := range p.steps {
		switch s.op {
		case opCopy:
			copied += s.n
			p.least += s.n
		case opBools:
			p.least += s.n
		case opArray:
			p.least += s.n * s.elem.least
		case opTime:
			p.least += leastTime
		default:
			p.least++
		}
	}
	p.flat = copied == p.size && p.least == p.size
	p.shallow = !slices.ContainsFunc(p.steps, func(s step) bool {
		return s.op != opCopy && s.op != opBools && s.op != opString && s.op != opTime
	})
}

func (p *plan) callsMethods(seen map[*plan]bool) bool {
	if p == nil || seen[p] {
		return false
	}
	seen[p] = true
	return slices.ContainsFunc(p.steps, func(s step) bool {
		return s.op == opMethods || s.key.callsMethods(seen) || s.elem.callsMethods(seen)
	})
}

// value returns the step's part, which is at p, for reflection.
func (s *step) value(p unsafe.Pointer) reflect.Value { return reflect.NewAt(s.typ, p).Elem() }

// An entry holds one key and element of a map, since those in the map have no address.
type entry struct {
	iter      reflect.MapIter
	key, elem reflect.Value
}

func entriesOf(t reflect.Type) *sync.Pool {
	return &sync.Pool{New: func() any {
		return &entry{key: reflect.New(t.Key()).Elem(), elem: reflect.New(t.Elem()).Elem()}
	}}
}

func (e *entry) addresses() (key, elem unsafe.Pointer) {
	return unsafe.Pointer(e.key.UnsafeAddr()), unsafe.Pointer(e.elem.UnsafeAddr())
}

func (e *entry) clear() {
	e.key.SetZero()
	e.elem.SetZero()
}

func (s *step) release(e *entry) {
	e.clear()
	e.iter.Reset(reflect.Value{})
	s.entries.Put(e)
}
