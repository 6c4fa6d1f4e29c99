package codec_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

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
		require.True(t, n == 1 || len(msg) <= 2*limit+100, "it went far beyond the limit")
		require.NoError(t, c.DecodeAll(msg[4:], got[i:i+n], new(codec.Slab), func(_ int, err error) { t.Fatal(err) }))
		require.Error(t, c.DecodeAll(append(msg[4:], 0), make([]T, n), nil, func(int, error) {}))
		i += n
	}
	require.Equal(t, append([]T{}, values...), got)
}

type sale struct {
	Item  string
	Price float32
	Paid  bool
	None  [0]int64
	Buyer int64
	Note  string
}

func TestALongRunKeepsItsTextsAndTimes(t *testing.T) {
	type visit struct {
		Page string
		At   time.Time
	}
	c, err := codec.For[visit]()
	require.NoError(t, err)
	want, got := make([]visit, 1000), make([]visit, 1000)
	for i := range want {
		want[i] = visit{strings.Repeat(strconv.Itoa(i), i*i%97*(1+i%50/49*40)), time.Unix(int64(i/10), int64(i))}
	}
	msg, n, err := c.AppendAll(nil, want, 1<<20)
	require.NoError(t, err)
	require.Len(t, want, n)
	require.NoError(t, c.DecodeAll(msg, got, nil, nil))
	clear(msg)
	assert.Equal(t, want, got)

	for i := range want {
		want[i].At = want[i].At.In(time.FixedZone(strings.Repeat("z", 10_000), 0))
	}
	msg, _, err = c.AppendAll(nil, want, 100_000)
	require.NoError(t, err)
	assert.Less(t, len(msg), 300_000, "zones count towards the limit")
}

func TestRunsRoundTrip(t *testing.T) {
	texts := rapid.Map(rapid.SampledFrom([]int{0, 1, 126, 127, 128, 20_000}), func(n int) string { return strings.Repeat("x", n) })
	rapid.Check(t, func(t *rapid.T) {
		inRuns(t, rapid.SliceOf(rapid.Make[[3]int32]()).Draw(t, "numbers"))
		inRuns(t, rapid.SliceOf(texts).Draw(t, "texts"))
		inRuns(t, rapid.SliceOf(rapid.Make[sale]()).Draw(t, "sales"))
		inRuns(t, rapid.SliceOf(rapid.SliceOfN(rapid.Int(), 1, 3)).Draw(t, "lists"))
		inRuns(t, make([]struct{}, rapid.IntRange(0, 500).Draw(t, "nothings")))
	})
}

func TestOneBadValueOfARunSparesTheRest(t *testing.T) {
	texts, err := codec.For[string]()
	require.NoError(t, err)
	values := []string{"a", strings.Repeat("x", codec.MaxSize+1), "c"}
	msg, n, err := texts.AppendAll(nil, values, 100)
	require.NoError(t, err)
	assert.Equal(t, 1, n)
	assert.Equal(t, []byte{2, 1, 'a'}, msg)
	msg, n, err = texts.AppendAll(msg, values[1:], 100)
	assert.ErrorContains(t, err, "size limit")
	assert.Zero(t, n)
	assert.Equal(t, []byte{2, 1, 'a'}, msg)

	bools, err := codec.For[*bool]()
	require.NoError(t, err)
	got, failed := make([]*bool, 3), -1
	require.NoError(t, bools.DecodeAll([]byte{2, 1, 1, 2, 1, 7, 2, 1, 1}, got, nil, func(i int, _ error) { failed = i }))
	assert.Equal(t, []*bool{new(true), nil, new(true)}, got)
	assert.Equal(t, 1, failed)
}

func FuzzRun(f *testing.F) {
	type row struct {
		Text string
		Flag bool
		N    int64
		At   time.Time
	}
	c, err := codec.For[row]()
	require.NoError(f, err)
	for n := range uint8(4) {
		msg, _, err := c.AppendAll(nil, slices.Repeat([]row{{"a", true, 7, time.Unix(1, 2)}}, int(n)), 1000)
		require.NoError(f, err)
		f.Add(msg, n)
	}
	f.Fuzz(func(t *testing.T, src []byte, n uint8) {
		values, again := make([]row, n), make([]row, n)
		if c.DecodeAll(src, values, new(codec.Slab), func(int, error) {}) != nil {
			return
		}
		require.NoError(t, c.CheckRun(src, int(n)))
		msg, taken, err := c.AppendAll(nil, values, codec.MaxSize)
		require.NoError(t, err)
		require.NoError(t, c.DecodeAll(msg, again[:taken], nil, func(_ int, err error) { t.Error(err) }))
		for i, got := range again[:taken] {
			require.True(t, got.At.Equal(values[i].At))
			got.At = values[i].At
			require.Equal(t, values[i], got)
		}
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
