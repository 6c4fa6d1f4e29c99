package keyhash

import (
	"fmt"
	"reflect"
	"time"
)

// A word is a part of a key that is hashed as one. Its kind has a fixed width.
type word struct {
	kind   reflect.Kind
	offset uintptr
}

// A layout lists the words of a key, and the parts that cannot be hashed.
type layout struct {
	words  []word
	faults []string
}

func (l *layout) add(t reflect.Type, offset uintptr, path string) {
	switch t.Kind() {
	case reflect.Pointer, reflect.UnsafePointer:
		l.refuse(path, "is a pointer, which differs between processes", "use the value that it points to")
	case reflect.Chan:
		l.refuse(path, "is a channel", "use a name or a number")
	case reflect.Interface:
		l.refuse(path, "is an interface", "use a concrete type")
	case reflect.Struct:
		l.addFields(t, offset, path)
	case reflect.Array:
		l.addElements(t, offset, path)
	case reflect.Complex64:
		l.words = append(l.words, word{reflect.Float32, offset}, word{reflect.Float32, offset + 4})
	case reflect.Complex128:
		l.words = append(l.words, word{reflect.Float64, offset}, word{reflect.Float64, offset + 8})
	default:
		l.words = append(l.words, word{sized(t), offset})
	}
}

func (l *layout) addFields(t reflect.Type, offset uintptr, path string) {
	if t.ConvertibleTo(reflect.TypeFor[time.Time]()) {
		l.refuse(path, "is a time.Time, which holds a pointer", "use its Unix() or UnixNano()")
		return
	}
	for f := range t.Fields() {
		if f.Name != "_" {
			l.add(f.Type, offset+f.Offset, path+"."+f.Name)
		}
	}
}

func (l *layout) addElements(t reflect.Type, offset uintptr, path string) {
	if t.Size() == 0 {
		return
	}
	var elem layout
	elem.add(t.Elem(), offset, path+"[]")
	l.faults = append(l.faults, elem.faults...)
	for i := range uintptr(t.Len()) {
		for _, w := range elem.words {
			l.words = append(l.words, word{w.kind, w.offset + i*t.Elem().Size()})
		}
	}
}

func (l *layout) refuse(path, cause, remedy string) {
	l.faults = append(l.faults, fmt.Sprintf("%s %s (%s)", path, cause, remedy))
}

// sized returns t's kind, or its equivalent on this platform if its width varies.
func sized(t reflect.Type) reflect.Kind {
	switch kind := t.Kind(); {
	case kind != reflect.Int && kind != reflect.Uint && kind != reflect.Uintptr:
		return kind
	case t.Size() == 8:
		return reflect.Uint64
	case kind == reflect.Int:
		return reflect.Int32
	}
	return reflect.Uint32
}
