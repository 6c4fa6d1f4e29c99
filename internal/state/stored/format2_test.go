package stored

import (
	"math"
	"math/big"
	"net/netip"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/gale-stream/gale/internal/testing/anyvalue"
)

// sample has each kind of item.
type sample struct {
	anyvalue.Hiding
	Numbers  []int64
	Unsigned uint64
	Floats   [2]float64
	Single   float32
	Complex  complex128
	Flags    []bool
	Text     string `json:"text"`
	Left     int    `cbor:",omitempty"`
	Bytes    []byte
	Maps     []map[int8]string
	Pointers []**int
	Times    []time.Time
	Binary   netip.Addr
	Gob      big.Int
	Marshals textual
}

type textual struct{ text string }

func (t textual) MarshalText() ([]byte, error)  { return []byte(t.text), nil }
func (t *textual) UnmarshalText(b []byte) error { t.text = string(b); return nil }

type sampleFile struct {
	Sample  sample
	Message *durationpb.Duration
}

func storedSample(t *testing.T) sampleFile {
	rome, err := time.LoadLocation("Europe/Rome")
	require.NoError(t, err)
	s := sample{
		Numbers: []int64{0, 24, -257, 1 << 16, math.MinInt64}, Unsigned: math.MaxUint64,
		Floats: [2]float64{math.Copysign(0, -1), math.Inf(1)}, Single: 0.1, Complex: 1 + 2i, Flags: []bool{false, true},
		Text: "a\xff", Bytes: []byte{1, 2}, Maps: []map[int8]string{nil, {}, {-1: "b"}},
		Pointers: []**int{nil, new(*int), new(new(3))},
		Times: []time.Time{
			{}, time.Unix(1767000000000, 1).UTC(), time.Unix(1e9, 0).In(rome), time.Unix(1e9, 0).In(time.FixedZone("IST", 19800)),
		},
		Binary: netip.MustParseAddr("192.0.2.1"), Gob: *big.NewInt(-5), Marshals: textual{"c"},
	}
	s.N, s.M = 4, 5
	return sampleFile{s, durationpb.New(1500 * time.Millisecond)}
}

// The files in testdata/format2 are never rewritten: they stand for what is on users' disks.
func TestEachKindOfStoredItemOpens(t *testing.T) {
	data, err := os.ReadFile("testdata/format2/sample.cbor")
	require.NoError(t, err)
	var got sampleFile
	require.NoError(t, Decode(data, &got))
	want := storedSample(t)
	assert.Equal(t, anyvalue.Describe(reflect.ValueOf(want.Sample)), anyvalue.Describe(reflect.ValueOf(got.Sample)))
	assert.Equal(t, want.Message.AsDuration(), got.Message.AsDuration())
}
