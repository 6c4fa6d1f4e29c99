package codec

import (
	"reflect"

	"google.golang.org/protobuf/proto"

	"github.com/gale-stream/gale/internal/base/guard"
)

// A message survives a hop or a checkpoint as it is, even if it lacks required fields.
var (
	protoWriter = proto.MarshalOptions{AllowPartial: true}
	protoReader = proto.UnmarshalOptions{AllowPartial: true, RecursionLimit: MaxDepth}
)

func isMessage(t reflect.Type) bool { return t.Implements(reflect.TypeFor[proto.Message]()) }

// messageMethods returns the methods of a generated protobuf message, or nil for any other type. The zero
// value of a message that is not generated, such as a dynamic one, does not know its own schema.
func messageMethods(t reflect.Type) *Methods {
	generated := false
	if empty, ok := reflect.New(t).Interface().(proto.Message); ok {
		_ = guard.Call(func() error { generated = empty.ProtoReflect().ProtoMethods() != nil; return nil }) // a panic says no
	}
	if !generated {
		return nil
	}
	return &Methods{
		Scheme: Protobuf, typ: t,
		write: func(v any, spare []byte) ([]byte, error) { return protoWriter.MarshalAppend(spare, v.(proto.Message)) },
		read:  func(v any, data []byte) error { return protoReader.Unmarshal(data, v.(proto.Message)) },
	}
}
