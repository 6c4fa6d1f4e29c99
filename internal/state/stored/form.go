package stored

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/gale-stream/gale/internal/wire/codec"
)

// A form is what storing needs to know of a type. It never changes once formOf has returned it.
type form struct {
	typ    reflect.Type
	isTime bool
	// writer, if set, stores the whole value. Any of readers may have stored it in an earlier version,
	// and so may its parts.
	writer  *codec.Methods
	readers []*codec.Methods

	key, elem *form
	fields    []*field
	byName    map[string]*field
	// fallible says that some values of the type cannot be stored.
	fallible bool
	// keysMayMerge says that it is a map in which two keys may be stored alike.
	keysMayMerge bool
	format1      func() *format1
}

// A field is one of a struct that is stored.
type field struct {
	reflect.StructField
	// name comes from the field's cbor tag, or else its json tag, or else its Go name.
	name string
	// sparse says that its tag asks to leave it out if it is empty. That is done only if it is zero.
	sparse bool
	form   *form
}

var (
	forms    sync.Map // of *form, by reflect.Type
	building sync.Mutex
)

func formOf(t reflect.Type) *form {
	if f, ok := forms.Load(t); ok {
		return f.(*form)
	}
	building.Lock()
	defer building.Unlock()
	b := builder{}
	root := b.form(t)
	for _, f := range b {
		f.keysMayMerge = f.key != nil && f.key.reaches(func(part *form) bool { return part.isTime || part.writer != nil })
	}
	for _, f := range b {
		f.fallible = f.reaches(func(part *form) bool { return part.keysMayMerge || part.writer != nil })
	}
	for t, f := range b {
		forms.Store(t, f)
	}
	return root
}

// A builder holds the forms that are being made, which may refer to each other.
type builder map[reflect.Type]*form

func (b builder) form(t reflect.Type) *form {
	if f, ok := forms.Load(t); ok {
		return f.(*form)
	}
	if f, ok := b[t]; ok {
		return f
	}
	f := &form{typ: t, isTime: t == reflect.TypeFor[time.Time]()}
	b[t] = f
	f.readers, f.writer = codec.MethodsOf(t)
	f.format1 = sync.OnceValue(func() *format1 { return newFormat1(f) })
	switch t.Kind() {
	case reflect.Map:
		f.key, f.elem = b.form(t.Key()), b.form(t.Elem())
	case reflect.Slice, reflect.Array, reflect.Pointer:
		f.elem = b.form(t.Elem())
	case reflect.Struct:
		b.addFields(f)
	}
	return f
}

func (b builder) addFields(f *form) {
	for sf := range f.typ.Fields() {
		if !sf.IsExported() && !sf.Anonymous {
			continue
		}
		name, options := parseTag(sf)
		f.fields = append(f.fields, &field{
			StructField: sf, name: cmp.Or(name, sf.Name), form: b.form(sf.Type),
			sparse: slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero"),
		})
	}
	// Fields whose tags give them the same name use their Go names, which may in turn collide with another field's
	// tag.
	for f.byName = map[string]*field{}; len(f.byName) < len(f.fields); {
		clear(f.byName)
		for _, fd := range f.fields {
			if other := f.byName[fd.name]; other != nil {
				fd.name, other.name = fd.Name, other.Name
				break
			}
			f.byName[fd.name] = fd
		}
	}
}

func tagOf(f reflect.StructField) string { return cmp.Or(f.Tag.Get("cbor"), f.Tag.Get("json")) }

// parseTag passes over the tag "-", since a field that is left out of JSON is still part of the value.
func parseTag(f reflect.StructField) (name string, options []string) {
	tag := tagOf(f)
	if tag == "-" {
		return "", nil
	}
	parts := strings.Split(tag, ",")
	return parts[0], parts[1:]
}

// parts returns the forms that storing a value goes on to.
func (f *form) parts() (parts []*form) {
	if f.writer != nil {
		return nil
	}
	for _, fd := range f.fields {
		parts = append(parts, fd.form)
	}
	return slices.DeleteFunc(append(parts, f.key, f.elem), func(part *form) bool { return part == nil })
}

// reaches reports whether f or any part of it passes a test, or is recursive.
func (f *form) reaches(test func(*form) bool) bool {
	within := map[*form]bool{} // says of each that has been met whether the search is still inside it
	var search func(*form) bool
	search = func(f *form) bool {
		if inside, met := within[f]; met {
			return inside
		}
		within[f] = true
		found := test(f) || slices.ContainsFunc(f.parts(), search)
		within[f] = false
		return found
	}
	return search(f)
}

func (f *form) shares() bool {
	return f.reaches(func(part *form) bool {
		return part.writer != nil || part.elem != nil && part.typ.Kind() != reflect.Array
	})
}

// holdsBytes reports whether the elements of a slice or array are stored as one byte string.
func (f *form) holdsBytes() bool { return f.elem.typ.Kind() == reflect.Uint8 && f.elem.writer == nil }

// of returns the field within a struct value. It can be set, even if it is an unexported embedded field.
func (f *field) of(parent reflect.Value) reflect.Value {
	v := parent.Field(f.Index[0])
	if !f.IsExported() {
		return reflect.NewAt(f.Type, address(v)).Elem()
	}
	return v
}

// address returns a value's address. All values in this package are addressable.
func address(v reflect.Value) unsafe.Pointer { return unsafe.Pointer(v.UnsafeAddr()) }

// blank returns an addressable zero value.
func (f *form) blank() reflect.Value { return reflect.New(f.typ).Elem() }
