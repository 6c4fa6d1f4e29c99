package weight

import (
	"reflect"
	"sync"
	"time"
)

// part is a reference at an offset in a value, or an array of values that have references.
type part struct {
	kind   reflect.Kind
	offset int
	typ    reflect.Type
	// key and elem are the scales of what it refers to. An interface has neither.
	key, elem *Scale
	// entries holds the *entry values of a map.
	entries *sync.Pool
}

// scales holds the finished scale of each type that has been asked for.
var scales sync.Map

func scaleOf(t reflect.Type) *Scale {
	known, ok := scales.Load(t)
	if !ok {
		known, _ = scales.LoadOrStore(t, planner{map[reflect.Type]*Scale{}, map[*Scale]bool{}}.scale(t))
	}
	return known.(*Scale)
}

type planner struct {
	met map[reflect.Type]*Scale
	// unfinished holds the scales that are being planned, which a type that refers to itself meets again.
	unfinished map[*Scale]bool
}

func (pl planner) scale(t reflect.Type) *Scale {
	s := pl.met[t]
	if s == nil {
		s = &Scale{size: int(t.Size())}
		pl.met[t], pl.unfinished[s] = s, true
		pl.add(s, t, 0)
		delete(pl.unfinished, s)
	}
	return s
}

// add plans the references in a t that lies at an offset.
func (pl planner) add(s *Scale, t reflect.Type, offset int) {
	switch t.Kind() {
	case reflect.String:
		s.lengths = append(s.lengths, length{offset, 1})
	case reflect.Struct:
		if sealed(t) {
			return
		}
		for f := range t.Fields() {
			pl.add(s, f.Type, offset+int(f.Offset))
		}
	case reflect.Interface:
		s.parts = append(s.parts, part{kind: reflect.Interface, offset: offset, typ: t})
	case reflect.Array, reflect.Slice, reflect.Pointer, reflect.Map:
		pl.addContainer(s, t, offset)
	}
}

func (pl planner) addContainer(s *Scale, t reflect.Type, offset int) {
	p := part{kind: t.Kind(), offset: offset, typ: t, elem: pl.scale(t.Elem())}
	switch flat := !pl.unfinished[p.elem] && p.elem.fixed(); {
	case p.kind == reflect.Array && flat:
		return
	case p.kind == reflect.Slice && flat:
		s.lengths = append(s.lengths, length{offset, p.elem.size})
		return
	case p.kind == reflect.Map:
		p.key = pl.scale(t.Key())
		p.entries = &sync.Pool{New: func() any {
			return &entry{whole: reflect.New(t).Elem(), key: reflect.New(t.Key()).Elem(), elem: reflect.New(t.Elem()).Elem()}
		}}
	}
	s.parts = append(s.parts, p)
}

// sealed reports whether a struct is not looked into: it is a time, whose zone is shared, or other goroutines may
// be changing it. That also keeps a protobuf message's descriptors out.
func sealed(t reflect.Type) bool {
	for f := range t.Fields() {
		held := f.Type
		if held.Kind() == reflect.Pointer || held.Kind() == reflect.Array {
			held = held.Elem()
		}
		if held.PkgPath() == "sync" {
			return true
		}
	}
	return t == reflect.TypeFor[time.Time]() || t.PkgPath() == "sync" || t.PkgPath() == "sync/atomic"
}
