package bytesize_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/bytesize"
)

func TestSizes(t *testing.T) {
	var s bytesize.Size
	for text, want := range map[string]bytesize.Size{"0": 0, "12B": 12, "512MiB": 512 << 20, "1.5 GB": 15e8, "4Gi": 4 << 30, "8g": 8 << 30} {
		require.NoError(t, s.Set(text))
		assert.Equal(t, want, s, text)
	}
	for _, text := range []string{"", "512", "-1GiB", "1,5GB", "lots"} {
		assert.ErrorContains(t, s.Set(text), "with its unit", text)
	}
	assert.ErrorContains(t, s.Set("65TiB"), "limit of 64 TiB")
	assert.Equal(t, "1.5 GiB", bytesize.Size(3<<29).String())
}

func FuzzSet(f *testing.F) {
	f.Add("1.5 GiB")
	f.Fuzz(func(t *testing.T, text string) {
		var s, again bytesize.Size
		if s.Set(text) == nil {
			require.NoError(t, again.Set(s.String()))
			require.InDelta(t, float64(s), float64(again), float64(s)/100)
		}
	})
}
