package codec_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/wire/codec"
)

// inRuns sends values in runs that end at the limit.
func inRuns[T any](t *rapid.T, values []T) {
	c, err := codec.For[T]()
	require.NoError(t, err)
	limit, got := rapid.IntRange(0, 400).Draw(t, "limit"), make([]T, len(values))
	for i := 0; i < len(values); {
		msg, n, err := c.AppendAll([]byte("head"), values[i:], limit)
		require.NoError(t, err)
		require.Positive(t, n)
		require.True(t, i+n == len(values) || len(msg) >= limit, "it stopped early")
		require.NoError(t, c.DecodeAll(msg[4:], got[i:i+n], new(codec.Slab), func(_ int, err error) { t.Fatal(err) }))
		require.Error(t, c.DecodeAll(append(msg[4:], 0), make([]T, n), nil, func(int, error) {}))
		i += n
	}
	require.Equal(t, append([]T{}, values...), got)
}

func TestRunsRoundTrip(t *testing.T) {
	texts := rapid.Map(rapid.SampledFrom([]int{0, 1, 126, 127, 128, 20_000}), func(n int) string { return strings.Repeat("x", n) })
	rapid.Check(t, func(t *rapid.T) {
		inRuns(t, rapid.SliceOf(rapid.Make[[3]int32]()).Draw(t, "numbers"))
		inRuns(t, rapid.SliceOf(texts).Draw(t, "texts"))
		inRuns(t, make([]struct{}, rapid.IntRange(0, 500).Draw(t, "nothings")))
	})
}

func TestOneBadValueOfARunSparesTheRest(t *testing.T) {
	texts, err := codec.For[string]()
	require.NoError(t, err)
	msg, n, err := texts.AppendAll(nil, []string{"a", strings.Repeat("x", codec.MaxSize+1), "c"}, 100)
	assert.ErrorContains(t, err, "size limit")
	assert.Equal(t, 1, n)
	assert.Equal(t, []byte{2, 1, 'a'}, msg)

	bools, err := codec.For[bool]()
	require.NoError(t, err)
	got, failed := make([]bool, 3), -1
	require.NoError(t, bools.DecodeAll([]byte{1, 1, 1, 7, 1, 1}, got, nil, func(i int, _ error) { failed = i }))
	assert.Equal(t, []bool{true, false, true}, got)
	assert.Equal(t, 1, failed)
}

func FuzzRun(f *testing.F) {
	f.Add([]byte{2, 1, 'a', 1, 0}, uint8(2))
	c, err := codec.For[string]()
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, src []byte, n uint8) {
		values, again := make([]string, n), make([]string, n)
		if c.DecodeAll(src, values, new(codec.Slab), func(int, error) {}) != nil {
			return
		}
		require.NoError(t, c.CheckRun(src, int(n)))
		msg, _, err := c.AppendAll(nil, values, codec.MaxSize)
		require.NoError(t, err)
		require.NoError(t, c.DecodeAll(msg, again, nil, func(_ int, err error) { t.Error(err) }))
		require.Equal(t, values, again)
	})
}

func TestARunTooShortForItsCountIsRefusedBeforeItIsDecoded(t *testing.T) {
	blocks, err := codec.For[[1024]byte]()
	require.NoError(t, err)
	require.NoError(t, blocks.CheckRun(make([]byte, 2048), 2))
	require.Error(t, blocks.CheckRun(make([]byte, 2048), 3))

	texts, err := codec.For[string]()
	require.NoError(t, err)
	require.Error(t, texts.CheckRun(make([]byte, 2), 3))
}
