package codec

import (
	"reflect"

	"github.com/gale-stream/gale/internal/base/guard"
)

// isMessage reports whether t has the method of google.golang.org/protobuf's messages. Methods' names
// are constants in this file, or the linker would have to keep every method of every type.
func isMessage(t reflect.Type) bool {
	_, ok := t.MethodByName("ProtoReflect")
	return ok
}

// messageMethods returns those of a generated protobuf message, or nil for any other type.
//
// They are the functions that proto.Marshal and proto.Unmarshal call, which package protoiface
// describes. Reaching them by reflection keeps protobuf out of the programs that have no messages.
func messageMethods(t reflect.Type) (m *Methods) {
	view, ok := reflect.PointerTo(t).MethodByName("ProtoReflect")
	if !ok {
		return nil
	}
	viewOf := func(v any) reflect.Value { return view.Func.Call([]reflect.Value{reflect.ValueOf(v)})[0] }
	err := guard.Call(func() error { // which panics if the type is not generated, and so has no such functions
		empty := viewOf(reflect.New(t).Interface())
		functions := empty.MethodByName("ProtoMethods").Call(nil)[0].Elem()
		marshal, unmarshal := newMessageFunction(functions.FieldByName("Marshal")), newMessageFunction(functions.FieldByName("Unmarshal"))
		unmarshal.blank.FieldByName("Depth").SetInt(MaxDepth)
		if resolver, registry := unmarshal.blank.FieldByName("Resolver"), registryOf(empty); registry.IsValid() {
			resolver.Set(registry)
		}
		encoding, _ := marshal.function.Type().Out(0).FieldByName("Buf")
		m = &Methods{
			Scheme: Protobuf, typ: t,
			write: func(v any, spare []byte) ([]byte, error) {
				out, err := marshal.call(viewOf(v), spare)
				return out.FieldByIndex(encoding.Index).Bytes(), err
			},
			read: func(v any, data []byte) error {
				_, err := unmarshal.call(viewOf(v), data)
				return err
			},
		}
		return nil
	})
	if err != nil {
		return nil
	}
	return m
}

// A messageFunction takes a struct that holds a message and a buffer, and returns another and an error.
type messageFunction struct {
	function reflect.Value
	// blank is the struct without those two, which lie at these indexes.
	blank           reflect.Value
	message, buffer int
}

func newMessageFunction(function reflect.Value) *messageFunction {
	in := function.Type().In(0)
	message, _ := in.FieldByName("Message")
	buffer, _ := in.FieldByName("Buf")
	return &messageFunction{function: function, blank: reflect.New(in).Elem(), message: message.Index[0], buffer: buffer.Index[0]}
}

func (f *messageFunction) call(message reflect.Value, buffer []byte) (reflect.Value, error) {
	in := reflect.New(f.blank.Type()).Elem()
	in.Set(f.blank)
	in.Field(f.message).Set(message)
	in.Field(f.buffer).SetBytes(buffer)
	out := f.function.Call([]reflect.Value{in})
	err, _ := out[1].Interface().(error)
	return out[0], err
}

// registryOf returns protoregistry.GlobalTypes, which only messages with extensions need. No exported
// method leads there, so it is taken from the descriptor of the message's file. If that has no such
// field, the result is the zero Value, and unmarshalling an extension fails.
func registryOf(message reflect.Value) reflect.Value {
	descriptor := message.MethodByName("Descriptor").Call(nil)[0]
	v := descriptor.MethodByName("ParentFile").Call(nil)[0].Elem()
	for _, name := range []string{"builder", "TypeResolver"} {
		if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		v = v.FieldByName(name)
	}
	if v.Kind() != reflect.Interface || !v.CanAddr() {
		return reflect.Value{}
	}
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem().Elem()
}
