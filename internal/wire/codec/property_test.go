package codec

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/testing/anyvalue"
)

func TestAValueOfAnyTypeIsTheSameAfterAHop(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			want := anyvalue.All.Draw(t)
			p, _, err := compile(want.Type())
			require.NoError(t, err)
			e := encoder{budget: budget{bytes: MaxSize}}
			data, err := e.value(nil, p, want.Addr().UnsafePointer())
			require.NoError(t, err)

			got, d := reflect.New(want.Type()), decoder{budget: budget{bytes: len(data) - p.least}}
			rest, err := d.value(data, p, got.UnsafePointer())
			require.NoError(t, err)
			require.Empty(t, rest)
			clear(data)
			require.Equal(t, anyvalue.Describe(want), anyvalue.Describe(got.Elem()), "%v", want.Type())
		}
	})
}
