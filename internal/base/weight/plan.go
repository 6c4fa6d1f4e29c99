package weight

import (
	"reflect"
	"sync"

	"github.com/gale-stream/gale/internal/wire/codec"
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

// add plans the references in a t that lies at an offset. It plans to follow only those that a codec would follow
// without the user's code, since that code may take a lock.
func (pl planner) add(s *Scale, t reflect.Type, offset int) {
	switch _, methods := codec.MethodsOf(t); {
	case methods != nil && methods.Scheme == codec.Protobuf:
		pl.addFields(s, t, offset, func(f reflect.StructField) bool { return inMessage(t, f) })
	case methods != nil, t.Kind() == reflect.String:
		s.addLengths(t, offset)
	case t.Kind() == reflect.Struct:
		pl.addFields(s, t, offset, func(f reflect.StructField) bool { return f.IsExported() || f.Anonymous })
	case t.Kind() == reflect.Interface:
		s.parts = append(s.parts, part{kind: reflect.Interface, offset: offset, typ: t})
	case t.Kind() == reflect.Array, t.Kind() == reflect.Slice, t.Kind() == reflect.Pointer, t.Kind() == reflect.Map:
		pl.addContainer(s, t, offset)
	}
}

func (pl planner) addFields(s *Scale, t reflect.Type, offset int, encoded func(reflect.StructField) bool) {
	for f := range t.Fields() {
		if encoded(f) {
			pl.add(s, f.Type, offset+int(f.Offset))
		} else {
			s.addLengths(f.Type, offset+int(f.Offset))
		}
	}
}

// inMessage reports whether a field of a protobuf message holds data that no reader changes. Readers do fill in
// the fields of a message that is decoded lazily.
func inMessage(message reflect.Type, f reflect.StructField) bool {
	_, lazy := message.FieldByName("XXX_lazyUnmarshalInfo")
	return !lazy && f.Tag.Get("protobuf")+f.Tag.Get("protobuf_oneof") != ""
}

// addLengths plans only the strings and slices that lie in a t itself.
func (s *Scale) addLengths(t reflect.Type, offset int) {
	switch t.Kind() {
	case reflect.String:
		s.lengths = append(s.lengths, length{offset, 1})
	case reflect.Slice:
		s.lengths = append(s.lengths, length{offset, int(t.Elem().Size())})
	case reflect.Struct:
		for f := range t.Fields() {
			s.addLengths(f.Type, offset+int(f.Offset))
		}
	case reflect.Array:
		for i := range min(t.Len(), sampledElements) {
			s.addLengths(t.Elem(), offset+i*int(t.Elem().Size()))
		}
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
