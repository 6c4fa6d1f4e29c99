package codec

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/gofeaturespb"
	"google.golang.org/protobuf/types/known/structpb"
)

func TestProtobufMessages(t *testing.T) {
	oneofs, err := structpb.NewValue(map[string]any{"list": []any{0, "", nil, true}, "empty": map[string]any{}})
	require.NoError(t, err)
	unknown := structpb.NewBoolValue(false)
	unknown.ProtoReflect().SetUnknown([]byte{15 << 3, 1})
	for _, want := range []*structpb.Value{oneofs, unknown, {}, nil} {
		assert.True(t, proto.Equal(want, trip(t, want)), want)
	}

	type row struct {
		*structpb.Value
		ByName map[string][]*structpb.Value
		// Partial lacks a required field.
		Partial descriptorpb.UninterpretedOption_NamePart
	}
	got := trip(t, &row{Value: oneofs, ByName: map[string][]*structpb.Value{"a": {nil, unknown}}, Partial: descriptorpb.UninterpretedOption_NamePart{NamePart: new("")}})
	assert.True(t, proto.Equal(oneofs, got.Value))
	assert.Nil(t, got.ByName["a"][0])
	assert.True(t, proto.Equal(unknown, got.ByName["a"][1]))
	assert.Equal(t, new(""), got.Partial.NamePart)
	assert.True(t, codecOf[row](t).CallsMethods())

	_, err = codecOf[*structpb.Value](t).Append(nil, new(structpb.NewStringValue("\xff")))
	assert.ErrorContains(t, err, "invalid UTF-8")
}

func TestProtobufExtensions(t *testing.T) {
	want := new(descriptorpb.FeatureSet)
	proto.SetExtension(want, gofeaturespb.E_Go, &gofeaturespb.GoFeatures{LegacyUnmarshalJsonEnum: new(true)})
	assert.True(t, proto.GetExtension(trip(t, want), gofeaturespb.E_Go).(*gofeaturespb.GoFeatures).GetLegacyUnmarshalJsonEnum())
}

type handmade struct{ view protoreflect.Message }

func (h *handmade) ProtoReflect() protoreflect.Message { return h.view }

func TestAMessageThatIsNotGeneratedIsRefused(t *testing.T) {
	assert.Contains(t, refusal[*handmade](t), "handmade.view is unexported")
}
