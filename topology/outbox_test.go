package topology_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/wire/codec"
	"github.com/gale-stream/gale/topology"
)

// fetch hands a stored value to a program whose outbox takes a T.
func fetch[T any](t *testing.T, data []byte) (got []T, err error) {
	built, err := topology.Build("shop", func(b *topology.Builder) {
		smallApplication(b)
		topology.AddOutbox(b, "sales", func(v T) { got = append(got, v) })
	})
	require.NoError(t, err)
	err = (*engine.Program)(built).Receive("sales", data)
	return got, err
}

func TestAnOutboxRefusesTheValuesOfAnotherType(t *testing.T) {
	type sales struct{ Sold, Returned int }
	c, err := codec.For[sales]()
	require.NoError(t, err)
	stored, err := c.Append([]byte(c.Shape()+"\x00"), &sales{Sold: 7, Returned: 1})
	require.NoError(t, err)

	got, err := fetch[sales](t, stored)
	require.NoError(t, err)
	assert.Equal(t, []sales{{Sold: 7, Returned: 1}}, got)
	{
		type sales struct{ Returned, Sold int }
		got, err := fetch[sales](t, stored)
		require.ErrorContains(t, err, `outbox sales: its values were sent as "`+c.Shape()+`"`)
		assert.Empty(t, got)
	}
}
