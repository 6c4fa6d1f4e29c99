package stored

import (
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func refusal[T any](t *testing.T) string {
	_, err := Check[T]()
	require.Error(t, err)
	return err.Error()
}

func TestWhatWouldNotComeBackIsRefused(t *testing.T) {
	type (
		hidden  struct{ n int }
		skipped struct {
			N int `json:"-"`
		}
		embedding struct {
			netip.Addr
			Port int
		}
	)
	assert.Contains(t, refusal[[]hidden](t), "the field n of stored.hidden is not exported")
	assert.Contains(t, refusal[map[string]*skipped](t), `give it the tag cbor:"N"`)
	assert.Contains(t, refusal[embedding](t), "embedded netip.Addr alone")
	assert.Contains(t, refusal[[2]func()](t), "it holds a func()")
	_ = hidden{n: 1}
}

func TestValuesComeBackWhole(t *testing.T) {
	type value struct {
		Text  string
		Zero  *int
		At    time.Time
		Big   uint64
		Tiny  float64
		Addr  netip.Addr
		ByKey map[[2]int][]byte
	}
	in := value{
		Text: "not \xff UTF-8", Zero: new(0), At: time.Unix(1e9, 123456789).UTC(), Big: math.MaxUint64, Tiny: math.SmallestNonzeroFloat64,
		Addr: netip.MustParseAddr("::1"), ByKey: map[[2]int][]byte{{1, 2}: {3}},
	}
	shares, err := Check[value]()
	require.NoError(t, err)
	assert.True(t, shares)
	data, err := Encode(&in)
	require.NoError(t, err)
	var out value
	require.NoError(t, Decode(data, &out))
	assert.Equal(t, in, out)

	shares, err = Check[struct {
		Text string
		At   time.Time
	}]()
	require.NoError(t, err)
	assert.False(t, shares)
}
