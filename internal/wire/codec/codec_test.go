package codec

import (
	"bytes"
	"encoding/binary"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

type (
	reading struct {
		Cell            int32
		Day             uint16
		Valid           bool
		SMS, Calls, Net float64
	}
	line struct {
		File string
		N    int
		Text []byte
	}
	everything struct {
		Reading  reading
		A, B     bool
		I8       int8
		U        uint
		F32      float32
		Name     string
		Bytes    []byte
		Numbers  []int16
		Flags    []bool
		Lines    []line
		Nested   [][]string
		Grid     [2][3]uint8
		Pairs    [2]line
		None     [0]string
		Counts   map[string]int
		ByStruct map[reading][]string
		Set      map[[2]int8]struct{}
		Pointer  *line
		Twice    **int
		Nothings []struct{}
		Last     struct{}
	}
	tree struct {
		Label    string
		Children []tree
		Named    map[string]*tree
		Pair     *[2]tree
	}
	list struct{ Next *list }
	nest []nest
)

func codecOf[T any](t require.TestingT) *Codec[T] {
	c, err := For[T]()
	require.NoError(t, err)
	return c
}

func encode[T any](t require.TestingT, v T) []byte {
	data, err := codecOf[T](t).Append(nil, &v)
	require.NoError(t, err)
	return data
}

func trip[T any](t require.TestingT, v T) (got T) {
	require.NoError(t, codecOf[T](t).Decode(encode(t, v), &got, nil))
	return got
}

func survives[T any](t require.TestingT, v T) { assert.Equal(t, v, trip(t, v)) }

func TestRoundTrip(t *testing.T) {
	t.Run("everything", roundTrip(rapid.Make[everything]()))
	t.Run("flat", roundTrip(rapid.Make[[3]int64]()))
	t.Run("string", roundTrip(rapid.String()))
	t.Run("bytes", roundTrip(rapid.SliceOfN(rapid.Byte(), 0, 2*maxCarved)))
	t.Run("tree", roundTrip(trees(3)))
}

func roundTrip[T any](values *rapid.Generator[T]) func(*testing.T) {
	return func(t *testing.T) {
		c := codecOf[T](t)
		var slab Slab
		rapid.Check(t, func(t *rapid.T) {
			want, stale := values.Draw(t, "value"), values.Draw(t, "stale")
			staleCopy := trip(t, stale)

			data, err := c.Append([]byte("before"), &want)
			require.NoError(t, err)
			data, ok := bytes.CutPrefix(data, []byte("before"))
			require.True(t, ok)

			got := stale
			cut := rapid.IntRange(0, len(data)-1).Draw(t, "cut")
			require.ErrorIs(t, c.Decode(data[:cut], &got, &slab), errShort)
			require.Zero(t, got)
			require.ErrorIs(t, c.Decode(append(slices.Clone(data), 0), &got, &slab), errTrailing)

			got = stale
			require.NoError(t, c.Decode(data, &got, &slab))
			clear(data)
			require.Equal(t, want, got)
			require.Equal(t, staleCopy, stale, "what the stale value referred to was written to")
		})
	}
}

func trees(depth int) *rapid.Generator[tree] {
	return rapid.Custom(func(t *rapid.T) tree {
		node := tree{Label: rapid.String().Draw(t, "label")}
		if depth > 0 {
			below := trees(depth - 1)
			node.Children = rapid.SliceOfN(below, 0, 2).Draw(t, "children")
			node.Named = rapid.MapOfN(rapid.String(), rapid.Ptr(below, true), 0, 2).Draw(t, "named")
			if rapid.Bool().Draw(t, "paired") {
				node.Pair = &[2]tree{1: below.Draw(t, "second")}
			}
		}
		return node
	})
}

func TestEdgeValues(t *testing.T) {
	survives(t, everything{})
	survives(t, everything{Bytes: []byte{}, Lines: []line{}, Counts: map[string]int{}, Nothings: []struct{}{}})
	survives(t, struct{}{})
	survives(t, &struct{}{})
	survives(t, map[struct{}]struct{}{{}: {}})
	survives(t, complex(1, math.Inf(-1)))
	survives(t, nest{nil, {}, {{nil}}})
	survives(t, "not UTF-8: \xff")
	assert.Len(t, trip(t, make([]struct{}, math.MaxInt)), math.MaxInt)
	assert.True(t, math.Signbit(trip(t, math.Copysign(0, -1))))
	assert.Len(t, trip(t, map[float64]int{math.NaN(): 1, math.NaN(): 2}), 2)
}

func TestEncoding(t *testing.T) {
	type row struct {
		A uint8
		B uint16 // after padding
		_ int
		S string
		L []bool
		P *int8
		M map[uint8]string
	}
	want := binary.NativeEndian.AppendUint16([]byte{1}, 2)
	want = append(want, 2, 'h', 'i', 3, 1, 0, 1, 0xff, 0)
	assert.Equal(t, want, encode(t, row{A: 1, B: 2, S: "hi", L: []bool{true, false}, P: new(int8(-1))}))
}

func TestNeighboursAreOneCopy(t *testing.T) {
	type inner struct{ X, Y int32 }
	type row struct {
		A int64
		B inner
		C [4]inner
		S string
	}
	steps := codecOf[row](t).plain.plan.steps
	require.Len(t, steps, 2)
	assert.Equal(t, 48, steps[0].n)
	assert.True(t, codecOf[[2]inner](t).plain.plan.flat)
	assert.False(t, codecOf[reading](t).plain.plan.flat, "padding and bools are not to be copied blindly")
}

func refusesToEncode[T any](t *testing.T, v *T, want error) {
	t.Helper()
	c := codecOf[T](t)
	out, err := c.Append([]byte("kept"), v)
	require.ErrorIs(t, err, want)
	assert.Equal(t, "kept", string(out))
}

func TestCycles(t *testing.T) {
	l := new(list)
	l.Next = l
	refusesToEncode(t, l, ErrTooDeep)

	n := make(nest, 2)
	n[0], n[1] = n, n
	refusesToEncode(t, &n, ErrTooDeep)

	m := tree{Named: map[string]*tree{}}
	m.Named[""] = &m
	refusesToEncode(t, &m, ErrTooDeep)
}

func TestDepthLimitIsTheSameBothWays(t *testing.T) {
	var l list
	for range MaxDepth {
		l = list{Next: new(l)}
	}
	c, data := codecOf[list](t), encode(t, l)
	require.NoError(t, c.Decode(data, new(list), nil))
	refusesToEncode(t, &list{Next: &l}, ErrTooDeep)
	require.ErrorIs(t, c.Decode(append([]byte{1}, data...), new(list), nil), ErrTooDeep)
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestSizeLimit(t *testing.T) {
	largest := strings.Repeat("x", MaxSize-4)
	require.Len(t, encode(t, largest), MaxSize)
	require.Len(t, trip(t, largest), len(largest))
	refusesToEncode(t, new(largest+"x"), errTooLarge)
	refusesToEncode(t, new([MaxSize + 1]byte), errTooLarge)
	refusesToEncode(t, new(make([]int64, MaxSize/8)), errTooLarge)
	assert.ErrorContains(t, errTooLarge, "size limit of 4 MiB")

	huge := slices.Repeat([]string{largest[:1<<20]}, 1<<16) // 64 GiB when encoded
	assert.Less(t, allocated(func() { refusesToEncode(t, &huge, errTooLarge) }), uint64(8*MaxSize))
}

func refusesToDecode[T any](t *testing.T, want error, data ...byte) {
	t.Helper()
	c := codecOf[T](t)
	var err error
	size := allocated(func() { err = c.Decode(data, new(T), nil) })
	require.ErrorIs(t, err, want)
	assert.Less(t, size, uint64(64*len(data)+1<<16))
}

func TestBadData(t *testing.T) {
	billion := binary.AppendUvarint(nil, 1<<30)
	refusesToDecode[string](t, errShort, billion...)
	refusesToDecode[[]byte](t, errShort, billion...)
	refusesToDecode[[]line](t, errShort, billion...)
	refusesToDecode[map[int]int](t, errShort, billion...)
	refusesToDecode[map[struct{}]struct{}](t, errSameKey, billion...)
	refusesToDecode[map[uint8]bool](t, errSameKey, 3, 7, 0, 7, 1)
	refusesToDecode[*[1 << 20]byte](t, errShort, 1)
	refusesToDecode[[]int64](t, errLength, binary.AppendUvarint(nil, math.MaxUint64)...)
	refusesToDecode[string](t, errLength, bytes.Repeat([]byte{0xff}, 11)...)
	refusesToDecode[bool](t, errFlag, 2)
	refusesToDecode[[]bool](t, errFlag, 2, 2)
	refusesToDecode[*bool](t, errFlag, 2, 1)
	refusesToDecode[[]byte](t, errTooLarge, make([]byte, MaxSize+1)...)

	// Each level claims half of the input. Alone, each claim is believable.
	refusesToDecode[nest](t, errShort, bytes.Repeat(binary.AppendUvarint(nil, 5000), 5000)...)
}

func TestSlabKeepsValuesApart(t *testing.T) {
	var slab Slab
	first, second := slab.clone([]byte("first")), slab.clone([]byte("second"))
	first = append(first, "!!!"...)
	assert.Equal(t, "first!!!", string(first))
	assert.Equal(t, "second", string(second))

	used := slab.used
	slab.clone(make([]byte, maxCarved+1))
	assert.Equal(t, used, slab.used, "a large value has memory of its own")
}

func allocations[T any](t *testing.T, v T) (encoding, decoding float64) {
	c, data := codecOf[T](t), encode(t, v)
	var (
		got  T
		slab Slab
		err  error
	)
	data = slices.Grow(data, 64)
	encoding = testing.AllocsPerRun(200, func() { data, err = c.Append(data[:0], &v) })
	require.NoError(t, err)
	decoding = testing.AllocsPerRun(200, func() { err = c.Decode(data, &got, &slab) })
	require.NoError(t, err)
	return encoding, decoding
}

func TestAllocations(t *testing.T) {
	none := func(encoding, decoding float64) {
		t.Helper()
		assert.Zero(t, encoding)
		assert.Zero(t, decoding)
	}
	none(allocations(t, int64(1)))
	none(allocations(t, reading{Cell: 1}))
	none(allocations(t, line{File: "a.csv", Text: []byte("1,2,3")}))
	none(allocations(t, time.Unix(1383260400, 0).UTC()))

	encoding, _ := allocations(t, everything{Lines: []line{{}}, Pointer: &line{}})
	assert.Zero(t, encoding)
}

func TestMapsEncodeWithoutAllocating(t *testing.T) {
	m := map[int]string{}
	for i := range 100 {
		m[i] = "x"
	}
	encoding, _ := allocations(t, m)
	assert.LessOrEqual(t, encoding, 1.0) // 0, but the race detector empties pools at random
}

func FuzzDecode(f *testing.F) {
	type target struct {
		All  everything
		Tree tree
		At   time.Time
	}
	c := codecOf[target](f)
	for seed := range 8 {
		f.Add(encode(f, target{All: rapid.Make[everything]().Example(seed), Tree: trees(1).Example(seed)}))
	}
	f.Add(encode(f, target{}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second target
		if c.Decode(data, &first, new(Slab)) != nil {
			require.Zero(t, first)
			return
		}
		first.At = first.At.UTC() // a zone may be written at greater length than it was read
		again, err := c.Append(nil, &first)
		require.NoError(t, err)
		require.LessOrEqual(t, len(again), len(data))
		require.NoError(t, c.Decode(again, &second, nil))
		require.Equal(t, first.Tree, second.Tree)
		require.Equal(t, first.All.Lines, second.All.Lines)
	})
}
