package stored

import (
	"bytes"
	"cmp"
	"encoding"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
)

// format1 is how a type was stored in that format, which is github.com/fxamacker/cbor's:
//
//   - The fields of embedded structs lie among their parent's, by the rules of encoding/json.
//   - A struct whose blank field has the tag toarray is an array of its fields.
//   - A time is RFC 3339 text.
//   - MarshalCBOR gave the whole item, and MarshalBinary a byte string, even if they were promoted.
type format1 struct {
	isTime, hasCBOR, hasBinary, toArray bool

	byName  map[string]path
	inOrder []path
}

type cborUnmarshaler interface{ UnmarshalCBOR([]byte) error }

func newFormat1(f *form) *format1 {
	pointer := reflect.PointerTo(f.typ)
	old := &format1{
		isTime:    f.isTime,
		hasCBOR:   pointer.Implements(reflect.TypeFor[cborUnmarshaler]()),
		hasBinary: pointer.Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]()),
		byName:    map[string]path{},
	}
	if f.typ.Kind() != reflect.Struct {
		return old
	}
	if blank, ok := f.typ.FieldByName("_"); ok {
		_, options := parseTag(blank)
		old.toArray = slices.Contains(options, "toarray")
	}
	rivals := map[string][]path{}
	for _, p := range flatten(f) {
		rivals[p.name()] = append(rivals[p.name()], p)
	}
	for name, paths := range rivals {
		if slices.SortFunc(paths, byDominance); len(paths) == 1 || byDominance(paths[0], paths[1]) < 0 {
			old.byName[name], old.inOrder = paths[0], append(old.inOrder, paths[0])
		}
	}
	slices.SortFunc(old.inOrder, func(a, b path) int {
		return slices.CompareFunc(a, b, func(a, b *field) int { return cmp.Compare(a.Index[0], b.Index[0]) })
	})
	return old
}

// read reads the next item if format 2 has no such item for the type, and reports whether it did.
func (old *format1) read(d *decoder, v reflect.Value) (done bool, err error) {
	if old.hasCBOR {
		item, err := d.item()
		if err != nil {
			return true, err
		}
		return true, guard.Call(func() error { return v.Addr().Interface().(cborUnmarshaler).UnmarshalCBOR(bytes.Clone(item)) })
	}
	before := d.reader
	h, err := d.head()
	switch m := h.major(); {
	case err != nil:
	case m == majorText && old.isTime:
		*(*time.Time)(address(v)), err = time.Parse(time.RFC3339, string(d.take(h.n)))
	case m == majorBytes && old.hasBinary:
		data := bytes.Clone(d.take(h.n))
		err = guard.Call(func() error { return v.Addr().Interface().(encoding.BinaryUnmarshaler).UnmarshalBinary(data) })
	case m == majorArray && old.toArray && int(h.n) == len(old.inOrder):
		for i := 0; i < len(old.inOrder) && err == nil; i++ {
			err = d.field(old.inOrder[i].follow(v))
		}
	default:
		d.reader = before
		return false, nil
	}
	return true, err
}

// A path leads from a struct through embedded ones to a field.
type path []*field

// flatten returns the paths to a struct's fields, and to those of the structs that it embeds. Each
// embedded type counts only where it is first met, and not at all if it is twice at that depth.
func flatten(root *form) (paths []path) {
	met := map[*form]bool{}
	for level := map[*form][]path{root: {nil}}; len(level) > 0; {
		next := map[*form][]path{}
		for f, ways := range level {
			if met[f] || len(ways) > 1 {
				continue
			}
			met[f] = true
			for _, fd := range f.fields {
				p := append(slices.Clip(ways[0]), fd)
				if inner := fd.inlined(); inner != nil {
					next[inner] = append(next[inner], p)
				} else {
					paths = append(paths, p)
				}
			}
		}
		level = next
	}
	return paths
}

// inlined returns the form of the struct that a field embeds, unless its tag names it.
func (f *field) inlined() *form {
	inner := f.form
	if inner.typ.Kind() == reflect.Pointer {
		inner = inner.elem
	}
	if name, _ := parseTag(f.StructField); name != "" || !f.Anonymous || inner.typ.Kind() != reflect.Struct {
		return nil
	}
	return inner
}

func (p path) name() string {
	last := p[len(p)-1]
	name, options := parseTag(last.StructField)
	if n, err := strconv.Atoi(name); err == nil && slices.Contains(options, "keyasint") {
		return strconv.Itoa(n)
	}
	return cmp.Or(name, last.Name)
}

// byDominance sorts first the field that wins a name: the least deep, and among those a field with a tag.
func byDominance(a, b path) int {
	tags := func(p path) int { return min(len(tagOf(p[len(p)-1].StructField)), 1) }
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(tags(b), tags(a)))
}

// follow returns the path's field and the struct that has it, and makes the embedded structs on the
// way. An empty path has no field.
func (p path) follow(v reflect.Value) (last *field, parent reflect.Value) {
	if len(p) == 0 {
		return nil, v
	}
	for _, fd := range p[:len(p)-1] {
		v = fd.of(v)
		if v.Kind() == reflect.Pointer && v.IsNil() {
			v.Set(reflect.New(fd.Type.Elem()))
		}
		v = reflect.Indirect(v)
	}
	return p[len(p)-1], v
}
