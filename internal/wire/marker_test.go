package wire_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/internal/wire"
)

func TestAMarkComesBackWholeOrNotAtAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := rapid.Make[wire.Marker]().Draw(t, "marker")
		m.Damage.Loss = rapid.Float64Range(0, 1).Draw(t, "loss")
		msg := m.Append(nil)
		again, err := wire.ReadMarker(msg)
		require.NoError(t, err)
		require.Equal(t, m, again)
		_, err = wire.ReadMarker(msg[:len(msg)-1])
		require.ErrorIs(t, err, wire.ErrMalformed)
	})
}
