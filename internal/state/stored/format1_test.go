package stored

import (
	"reflect"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/testing/anyvalue"
)

// These wrote and read format 1.
var (
	released, _       = cbor.EncOptions{Time: cbor.TimeRFC3339Nano, NaNConvert: cbor.NaNConvertNone}.EncMode()
	releasedReader, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()
)

func TestFormat1OfAnyTypeReadsAsItDid(t *testing.T) {
	compared := 0
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			v := anyvalue.Released.Draw(t)
			want, got := reflect.New(v.Type()), reflect.New(v.Type()).Elem()
			data, err := released.Marshal(v.Addr().Interface())
			if err != nil || releasedReader.Unmarshal(data, want.Interface()) != nil {
				continue // format 1 had no form for some of the times
			}
			lost, err := decode(data, got)
			require.NoError(t, err, "%v", v.Type())
			require.Empty(t, lost, "%v", v.Type())
			require.Equal(t, anyvalue.Describe(want.Elem()), anyvalue.Describe(got), "%v", v.Type())
			compared++
		}
	})
	assert.Greater(t, compared, 250)
}

// streamed writes itself as an array of no stated length.
type streamed struct{ N byte }

func (s streamed) MarshalCBOR() ([]byte, error) {
	return []byte{0x9f, 0x81, 0x9f, 0xff, 0x18, s.N, 0xff}, nil
}

func (s *streamed) UnmarshalCBOR(b []byte) error { s.N = b[5]; return nil }

func TestFormat1OfTypesThatWereWrittenForItsLibrary(t *testing.T) {
	type (
		Inner   struct{ B string }
		compact struct {
			_ struct{} `cbor:",toarray"`
			A int
			Inner
			C time.Time
		}
		row struct {
			Own     []streamed
			Compact compact
			Raw     cbor.RawMessage
		}
	)
	want := row{[]streamed{{7}, {8}}, compact{A: 1, Inner: Inner{"b"}, C: time.Unix(1e9, 1).UTC()}, cbor.RawMessage{0x81, 1}}
	data, err := released.Marshal(want)
	require.NoError(t, err)
	var got row
	require.NoError(t, Decode(data, &got))
	assert.Equal(t, want, got)
	becomes(t, got, want)
}

func TestFormat1LosesAFieldOnlyOnRequest(t *testing.T) {
	type (
		Inner  struct{ Kept, Gone int }
		before struct{ Inner }
		after  struct{ Kept int }
	)
	data, err := released.Marshal(before{Inner{1, 2}})
	require.NoError(t, err)
	require.EqualError(t, Decode(data, new(after)), `stored.after lacks the stored field "Gone"`)
	var got after
	dropped, err := DecodeWithout(data, &got, []string{"Gone"})
	require.NoError(t, err)
	assert.True(t, dropped)
	assert.Equal(t, after{1}, got)
}
