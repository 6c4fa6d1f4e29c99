package codec

import (
	"encoding"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/gale-stream/gale/internal/guard"
)

// methods is one way in which a type can marshal itself. Its functions take a pointer to the value.
type methods struct {
	name string
	// preferred methods are used even for a type that could do without. The others are often meant
	// for people or for files, and are slower than a copy.
	preferred bool
	writer    reflect.Type
	reader    reflect.Type
	// write returns the encoding, for which it may use the capacity of spare.
	write func(v any, spare []byte) ([]byte, error)
	read  func(v any, data []byte) error
}

// These are the interfaces of encoding/gob, which need not be linked for their sake.
type (
	gobEncoder interface{ GobEncode() ([]byte, error) }
	gobDecoder interface{ GobDecode([]byte) error }
)

// allMethods is in order of preference. Gob precedes text because big.Float's text loses precision.
var allMethods = []*methods{
	pair("binary", encoding.BinaryAppender.AppendBinary, encoding.BinaryUnmarshaler.UnmarshalBinary),
	pair("binary", unbuffered(encoding.BinaryMarshaler.MarshalBinary), encoding.BinaryUnmarshaler.UnmarshalBinary),
	pair("gob", unbuffered(gobEncoder.GobEncode), gobDecoder.GobDecode),
	pair("text", encoding.TextAppender.AppendText, encoding.TextUnmarshaler.UnmarshalText),
	pair("text", unbuffered(encoding.TextMarshaler.MarshalText), encoding.TextUnmarshaler.UnmarshalText),
}

func pair[W, R any](name string, write func(W, []byte) ([]byte, error), read func(R, []byte) error) *methods {
	return &methods{
		name:      name,
		preferred: name == "binary",
		writer:    reflect.TypeFor[W](),
		reader:    reflect.TypeFor[R](),
		write:     func(v any, spare []byte) ([]byte, error) { return write(v.(W), spare) },
		read:      func(v any, data []byte) error { return read(v.(R), data) },
	}
}

func unbuffered[W any](marshal func(W) ([]byte, error)) func(W, []byte) ([]byte, error) {
	return func(w W, _ []byte) ([]byte, error) { return marshal(w) }
}

// methodsOf returns the methods that can be trusted to marshal the whole of a t, or nil.
//
// Reflection cannot tell a struct's own method from one promoted from an embedded field, which
// knows nothing of the other fields. So methods that such a field also has are passed over, and
// lender is that field's type.
func methodsOf(t reflect.Type) (trusted *methods, lender reflect.Type) {
	for _, m := range allMethods {
		if p := reflect.PointerTo(t); !p.Implements(m.writer) || !p.Implements(m.reader) {
			continue
		}
		embedded := m.embeddedIn(t)
		if embedded == nil {
			return m, nil
		}
		lender = embedded
	}
	return nil, lender
}

// embeddedIn returns the type of an embedded field of t that has either method, or nil.
func (m *methods) embeddedIn(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if f.Anonymous && (has(f.Type, m.writer) || has(f.Type, m.reader)) {
				return f.Type
			}
		}
	}
	return nil
}

func has(t, method reflect.Type) bool {
	return t.Implements(method) || reflect.PointerTo(t).Implements(method)
}

func (s *step) marshal(p unsafe.Pointer, spare []byte) (data []byte, err error) {
	defer s.explain("marshalling", &err)
	defer guard.Recover(&err)
	return s.methods.write(reflect.NewAt(s.typ, p).Interface(), spare)
}

func (s *step) unmarshal(p unsafe.Pointer, data []byte) (err error) {
	defer s.explain("unmarshalling", &err)
	defer guard.Recover(&err)
	return s.methods.read(reflect.NewAt(s.typ, p).Interface(), data)
}

// explain, when deferred, names the type in its method's error.
func (s *step) explain(doing string, err *error) {
	if *err != nil {
		*err = fmt.Errorf("%s %s: %w", doing, s.typ, *err)
	}
}
