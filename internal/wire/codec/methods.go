package codec

import (
	"encoding"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/gale-stream/gale/internal/base/guard"
)

// A Scheme is a way in which types can marshal themselves. Its values are stored.
type Scheme uint8

// The schemes, in order of preference. Gob precedes text because big.Float's text loses precision.
const (
	Binary Scheme = iota
	Protobuf
	Gob
	Text
)

func (s Scheme) String() string { return [...]string{"binary", "protobuf", "gob", "text"}[s] }

// preferred schemes are used even for a type that could do without. The others are often meant for
// people or for files, and are slower than a copy.
func (s Scheme) preferred() bool { return s < Gob }

// Methods are those by which one type marshals itself in one scheme. They are the user's code.
type Methods struct {
	Scheme Scheme
	typ    reflect.Type
	// write and read take a pointer to the value.
	write func(v any, spare []byte) ([]byte, error)
	read  func(v any, data []byte) error
}

// A convention is a pair of methods that follows a scheme.
type convention struct {
	// partOf reports whether a type has either method.
	partOf func(t reflect.Type) bool
	// bind returns nil unless a pointer to a t has both.
	bind func(t reflect.Type) *Methods
}

// These are the interfaces of encoding/gob, which need not be linked for their sake.
type (
	gobEncoder interface{ GobEncode() ([]byte, error) }
	gobDecoder interface{ GobDecode([]byte) error }
)

// conventions is in order of preference.
var conventions = []convention{
	pair(Binary, encoding.BinaryAppender.AppendBinary, encoding.BinaryUnmarshaler.UnmarshalBinary),
	pair(Binary, unbuffered(encoding.BinaryMarshaler.MarshalBinary), encoding.BinaryUnmarshaler.UnmarshalBinary),
	{partOf: isMessage, bind: messageMethods},
	pair(Gob, unbuffered(gobEncoder.GobEncode), gobDecoder.GobDecode),
	pair(Text, encoding.TextAppender.AppendText, encoding.TextUnmarshaler.UnmarshalText),
	pair(Text, unbuffered(encoding.TextMarshaler.MarshalText), encoding.TextUnmarshaler.UnmarshalText),
}

func pair[W, R any](scheme Scheme, write func(W, []byte) ([]byte, error), read func(R, []byte) error) convention {
	writer, reader := reflect.TypeFor[W](), reflect.TypeFor[R]()
	return convention{
		partOf: func(t reflect.Type) bool { return t.Implements(writer) || t.Implements(reader) },
		bind: func(t reflect.Type) *Methods {
			if p := reflect.PointerTo(t); !p.Implements(writer) || !p.Implements(reader) {
				return nil
			}
			return &Methods{
				Scheme: scheme, typ: t,
				write: func(v any, spare []byte) ([]byte, error) { return write(v.(W), spare) },
				read:  func(v any, data []byte) error { return read(v.(R), data) },
			}
		},
	}
}

func unbuffered[W any](marshal func(W) ([]byte, error)) func(W, []byte) ([]byte, error) {
	return func(w W, _ []byte) ([]byte, error) { return marshal(w) }
}

// MethodsOf returns all that can marshal the whole of a t, and those of them that a codec uses, if any.
func MethodsOf(t reflect.Type) (all []*Methods, used *Methods) {
	all, _ = trustedMethods(t)
	if len(all) == 0 || t == timeType || !all[0].Scheme.preferred() && newCompiler().tryByKind(t, place{plan: new(plan)}) {
		return all, nil
	}
	return all, all[0]
}

// trustedMethods returns those that can marshal the whole of a t, in order of preference.
//
// Reflection cannot tell a struct's own method from one promoted from an embedded field, which
// knows nothing of the other fields. So methods that such a field also has are passed over, and
// lender is that field's type.
func trustedMethods(t reflect.Type) (trusted []*Methods, lender reflect.Type) {
	for _, c := range conventions {
		switch m, embedded := c.bind(t), c.embeddedIn(t); {
		case m == nil:
		case embedded == nil:
			trusted = append(trusted, m)
		default:
			lender = embedded
		}
	}
	return trusted, lender
}

// embeddedIn returns the type of an embedded field of t that has either method, or nil.
func (c convention) embeddedIn(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if f.Anonymous && (c.partOf(f.Type) || c.partOf(reflect.PointerTo(f.Type))) {
				return f.Type
			}
		}
	}
	return nil
}

// Marshal returns the encoding of the value at p, for which it may use the capacity of spare. A panic
// is an error.
func (m *Methods) Marshal(p unsafe.Pointer, spare []byte) (data []byte, err error) {
	defer m.explain("marshalling", &err)
	defer guard.Recover(&err)
	return m.write(reflect.NewAt(m.typ, p).Interface(), spare)
}

// Unmarshal fills the zero value at p, which may keep data. A panic is an error.
func (m *Methods) Unmarshal(p unsafe.Pointer, data []byte) (err error) {
	defer m.explain("unmarshalling", &err)
	defer guard.Recover(&err)
	return m.read(reflect.NewAt(m.typ, p).Interface(), data)
}

// explain, when deferred, names the type in its method's error.
func (m *Methods) explain(doing string, err *error) {
	if *err != nil {
		*err = fmt.Errorf("%s %s: %w", doing, m.typ, *err)
	}
}
