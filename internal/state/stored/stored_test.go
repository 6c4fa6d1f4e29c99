package stored

import (
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/testing/anyvalue"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func TestAValueOfAnyTypeIsTheSameAfterARestart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			want := anyvalue.All.Draw(t)
			require.NoError(t, vet(formOf(want.Type()), want, reflect.Value{}, 0))
			data, err := encode(want)
			require.NoError(t, err)

			got := reflect.New(want.Type()).Elem()
			_, err = decode(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")], got)
			require.Error(t, err)
			got.SetZero()
			lost, err := decode(data, got)
			require.NoError(t, err)
			require.Empty(t, lost)
			clear(data)
			require.Equal(t, anyvalue.Describe(want), anyvalue.Describe(got), "%v", want.Type())
		}
	})
}

// as stores a value, and reads it as another type.
func as[To, From any](t *testing.T, v From) (got To, err error) {
	data, err := Encode(&v)
	require.NoError(t, err)
	err = Decode(data, &got)
	return got, err
}

func becomes[To, From any](t *testing.T, v From, want To) {
	t.Helper()
	got, err := as[To](t, v)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func refused[To, From any](t *testing.T, v From, want string) {
	t.Helper()
	_, err := as[To](t, v)
	assert.ErrorContains(t, err, want)
}

func TestWhatWouldNotComeBackIsRefused(t *testing.T) {
	type hidden struct{ n int }
	_ = hidden{n: 1}
	_, err := Check[[]hidden]()
	assert.ErrorContains(t, err, "[]stored.hidden cannot be stored: value[].n is unexported")
}

func shares[T any](t *testing.T) bool {
	shares, err := Check[T]()
	require.NoError(t, err)
	return shares
}

func TestWhichCopiesShareMemory(t *testing.T) {
	assert.False(t, shares[[2]struct {
		Text string
		At   time.Time
	}](t))
	assert.True(t, shares[[2]struct{ P *int }](t))
	assert.True(t, shares[big.Int](t))
}

func TestASignallingNaNKeepsItsBits(t *testing.T) {
	got, err := as[float32](t, math.Float32frombits(0x7f800001))
	require.NoError(t, err)
	assert.EqualValues(t, 0x7f800001, math.Float32bits(got))
}

// gainedMethods was a plain struct when it was stored.
type gainedMethods struct{ N byte }

func (g gainedMethods) MarshalBinary() ([]byte, error)  { return []byte{g.N}, nil }
func (g *gainedMethods) UnmarshalBinary(b []byte) error { g.N = b[0]; return nil }

func TestATypeMayChangeWhereNothingIsLost(t *testing.T) {
	type (
		one     struct{ N byte }
		renamed struct {
			Count int64 `cbor:"N"`
			More  string
		}
	)
	becomes(t, one{7}, renamed{Count: 7})
	becomes(t, one{7}, gainedMethods{7})
	becomes(t, 7, new(7.0))
	becomes(t, new([]int(nil)), []int(nil))
	becomes(t, float32(0.1), float64(float32(0.1)))
	becomes(t, []int{1}, [2]int{1})

	refused[int8](t, 128, "an integer does not fit the type int8")
	refused[uint](t, -1, "does not fit")
	refused[int64](t, uint64(math.MaxUint64), "does not fit")
	refused[float64](t, 1<<53+1, "does not fit")
	refused[float32](t, 0.1, "a float does not fit")
	refused[[1]byte](t, [2]byte{}, "2 elements do not fit")
	refused[struct{ N string }](t, one{}, `in the field "N": an integer does not fit the type string`)
	refused[time.Time](t, struct{}{}, "does not fit")
	refused[netip.Addr](t, time.Time{}, "a time does not fit")
	refused[netip.Addr](t, *big.NewInt(1), "a marshalled value does not fit")
}

func TestAFieldIsLostOnlyOnRequest(t *testing.T) {
	type (
		inner   struct{ Kept, Deep int }
		thinner struct{ Kept int }
		before  struct {
			Gone  map[string][]*time.Time
			Items []inner
		}
		after struct{ Items []thinner }
	)
	data, err := Encode(&before{Gone: map[string][]*time.Time{"a": {nil, {}}}, Items: []inner{{1, 2}, {3, 4}}})
	require.NoError(t, err)
	assert.EqualError(t, Decode(data, new(after)), `stored.after lacks the stored field "Gone", and stored.thinner lacks the stored field "Deep"`)
	_, err = DecodeWithout(data, new(after), []string{"Gone"})
	assert.Equal(t, &LossError{[]LostField{{"Deep", reflect.TypeFor[thinner]()}}}, err)

	var got after
	dropped, err := DecodeWithout(data, &got, []string{"Gone", "Deep", "Kept"})
	require.NoError(t, err)
	assert.True(t, dropped)
	assert.Equal(t, after{[]thinner{{1}, {3}}}, got)

	data, err = Encode(&map[inner]int{{1, 2}: 1, {1, 3}: 2})
	require.NoError(t, err)
	_, err = DecodeWithout(data, new(map[thinner]int), []string{"Deep"})
	assert.ErrorIs(t, err, errSameKey)
}

func FuzzDecode(f *testing.F) {
	type target struct {
		anyvalue.Hiding
		Trees map[string]**anyvalue.Tree
		At    [2]time.Time
		Addr  netip.Addr
		C     complex64
		Data  []byte
	}
	v := target{Trees: map[string]**anyvalue.Tree{"a": new(&anyvalue.Tree{}), "b": new(*anyvalue.Tree)}, At: [2]time.Time{time.Now()}}
	data, err := Encode(&v)
	require.NoError(f, err)
	f.Add(data)
	f.Add(data[len(format2Mark):])
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second target
		if Decode(data, &first) != nil {
			return
		}
		again, err := Encode(&first)
		require.NoError(t, err)
		require.NoError(t, Decode(again, &second))
		require.Equal(t, first.Trees, second.Trees)
		require.True(t, first.At[0].Equal(second.At[0]))
	})
}
