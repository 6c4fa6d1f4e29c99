package codec

import (
	"encoding/binary"
	"errors"
	"math/big"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func refusal[T any](t *testing.T) string {
	t.Helper()
	_, err := For[T]()
	require.Error(t, err)
	return err.Error()
}

func TestEveryFaultIsListed(t *testing.T) {
	type part struct{ F func() }
	type Row struct {
		Fine    int
		inner   struct{ ch chan int }
		Any     any
		Address uintptr
		Raw     unsafe.Pointer
		ByRef   map[struct{ P [1]*int }]int
		First   []part
		Second  map[string]*part
		Blanks  []struct{ _ int }
		file    *os.File
	}
	_ = Row{inner: struct{ ch chan int }{}, file: nil}
	message := refusal[Row](t)
	for _, want := range []string{
		"Row.inner is unexported (export it, or give the type that holds it MarshalBinary and UnmarshalBinary)",
		"Row.inner.ch is a channel",
		"Row.Any is an interface (use a concrete type",
		"Row.Address is an address",
		"Row.Raw is an address",
		"Row.ByRef has a pointer in its keys",
		"Row.First[].F is a function",
		"Row.Second[].F is a function",
		"Row.Blanks[] has only blank fields",
		"Row.file is unexported",
	} {
		assert.Contains(t, message, want)
	}
	assert.NotContains(t, message, "Row.Fine")
	assert.NotContains(t, message, "Row.file.", "the insides of os.File are not the user's to mend")
	assert.Contains(t, refusal[[]error](t), "value[] is an interface")
}

func TestFaultsOfATangledTypeAreBounded(t *testing.T) {
	type many[T any] struct{ A, B, C, D, E, F, G, H *T }
	message := refusal[many[many[many[many[many[many[many[many[many[many[chan int]]]]]]]]]]](t)
	assert.Equal(t, maxFaults, strings.Count(message, "is a channel"))
	assert.Contains(t, message, "and more")
}

// secret keeps what it is given, which the contract of UnmarshalBinary forbids.
type secret struct{ data []byte }

var errSecret = errors.New("not for the wire")

func (s secret) MarshalBinary() ([]byte, error) {
	switch string(s.data) {
	case "fail to write":
		return nil, errSecret
	case "panic on write":
		panic("boom")
	}
	return s.data, nil
}

func (s *secret) UnmarshalBinary(data []byte) error {
	switch string(data) {
	case "fail to read":
		return errSecret
	case "panic on read":
		panic("boom")
	}
	s.data = data
	return nil
}

type appender struct{ text string }

func (a *appender) AppendBinary(b []byte) ([]byte, error) { return append(b, a.text...), nil }
func (a *appender) UnmarshalBinary(b []byte) error        { a.text = string(b); return nil }

// rounded has text methods that lose something.
type rounded float64

func (r rounded) MarshalText() ([]byte, error) { return strconv.AppendInt(nil, int64(r), 10), nil }
func (r *rounded) UnmarshalText(b []byte) error {
	n, err := strconv.Atoi(string(b))
	*r = rounded(n)
	return err
}

func TestOwnMarshalling(t *testing.T) {
	at := time.Unix(1383260400, 123).UTC()
	type row struct {
		At      time.Time
		Maybe   *time.Time
		Never   *time.Time
		ByAddr  map[netip.Addr][]time.Time
		Big     *big.Int
		Secrets [2]secret
		Rounded rounded
	}
	survives(t, row{
		At: at, Maybe: &at, Big: new(big.Int).Lsh(big.NewInt(-3), 200), Rounded: 1.5,
		ByAddr:  map[netip.Addr][]time.Time{netip.IPv6Loopback(): {at}},
		Secrets: [2]secret{{[]byte("a")}, {[]byte("b")}},
	})

	milan := at.In(time.FixedZone("CET", 3600))
	assert.Equal(t, milan.Format(time.RFC3339Nano), trip(t, milan).Format(time.RFC3339Nano))

	third := new(big.Float).SetPrec(300).Quo(big.NewFloat(1), big.NewFloat(3))
	assert.Zero(t, third.Cmp(trip(t, third)))
}

func TestAppenderWithAnySpareCapacity(t *testing.T) {
	c := codecOf[appender](t)
	for _, size := range []int{0, 1, 127, 128, 200} {
		v := appender{strings.Repeat("0123456789", 20)[:size]}
		want := append(binary.AppendUvarint([]byte{9}, uint64(size)), v.text...)
		for spare := range size + 10 {
			got, err := c.Append(append(make([]byte, 0, 1+spare), 9), &v)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	}
}

func TestMarshallersThatMisbehave(t *testing.T) {
	c := codecOf[secret](t)
	refusesToEncode(t, &secret{[]byte("fail to write")}, errSecret)
	refusesToEncode(t, &secret{make([]byte, MaxSize)}, errTooLarge)
	_, err := c.Append(nil, &secret{[]byte("panic on write")})
	assert.ErrorContains(t, err, "marshalling codec.secret: panic: boom")

	var got secret
	assert.ErrorIs(t, c.Decode(encode(t, "fail to read"), &got, nil), errSecret)
	assert.ErrorContains(t, c.Decode(encode(t, "panic on read"), &got, nil), "unmarshalling codec.secret: panic: boom")

	data := encode(t, "kept")
	require.NoError(t, c.Decode(data, &got, nil))
	clear(data)
	assert.Equal(t, "kept", string(got.data))
}

// tagged has methods of its own, of a kind that its embedded field lacks.
type tagged struct {
	rounded
	tag byte
}

func (v tagged) MarshalBinary() ([]byte, error) { return []byte{byte(v.rounded), v.tag}, nil }
func (v *tagged) UnmarshalBinary(b []byte) error {
	*v = tagged{rounded(b[0]), b[1]}
	return nil
}

func TestPromotedMethodsDropNothing(t *testing.T) {
	at := time.Unix(1383260400, 0).UTC()
	type stamped struct {
		time.Time
		Cell int
	}
	type twice struct {
		*stamped
		Note string
	}
	type byPointer struct {
		*big.Int
		Unit string
	}
	survives(t, stamped{at, 7})
	survives(t, twice{&stamped{at, 7}, "note"})
	survives(t, twice{nil, "note"})
	survives(t, byPointer{nil, "kg"})
	survives(t, tagged{2, 3})

	type hiding struct {
		time.Time
		cell int
	}
	_ = hiding{cell: 0}
	message := refusal[hiding](t)
	assert.Contains(t, message, "hiding.cell is unexported")
	assert.Contains(t, message, "hiding embeds time.Time")
}

// opaque can be sent only as text, because of a type that is part of a cycle.
type (
	opaque struct{ P *faulty }
	faulty struct {
		Back *toFaulty
		C    chan int
	}
	toFaulty struct{ P *faulty }
)

func (opaque) MarshalText() ([]byte, error) { return []byte("opaque"), nil }
func (*opaque) UnmarshalText([]byte) error  { return nil }

func TestTextMethodsExcuseOnlyTheirOwnType(t *testing.T) {
	assert.Equal(t, "\x06opaque", string(encode(t, opaque{})))
	type row struct {
		Opaque opaque
		Other  *toFaulty
	}
	assert.Contains(t, refusal[row](t), "row.Other.P.C is a channel")
}

func TestShape(t *testing.T) {
	shapes := []string{
		func() string { type row struct{ A, B int32 }; return codecOf[row](t).Shape() }(),
		func() string { type row struct{ B, A int32 }; return codecOf[row](t).Shape() }(),
		func() string { type row struct{ A, B uint32 }; return codecOf[row](t).Shape() }(),
		func() string { type row struct{ A, B []int32 }; return codecOf[row](t).Shape() }(),
		func() string { type row struct{ A, B [1]int32 }; return codecOf[row](t).Shape() }(),
		func() string { type row struct{ A, B [2]int32 }; return codecOf[row](t).Shape() }(),
		func() string { type row struct{ A, B *row }; return codecOf[row](t).Shape() }(),
		func() string { type row struct{ A, B time.Time }; return codecOf[row](t).Shape() }(),
		func() string { type row struct{ A, B netip.Addr }; return codecOf[row](t).Shape() }(),
	}
	for i, shape := range shapes {
		assert.Regexp(t, `^codec\.row#[0-9a-f]{16}$`, shape)
		assert.NotContains(t, shapes[:i], shape)
	}

	type box[T any] struct{ V T }
	assert.Regexp(t, `^codec\.box\[netip\.Addr\]#`, codecOf[box[netip.Addr]](t).Shape())
	assert.Len(t, codecOf[box[box[box[box[box[box[box[int]]]]]]]](t).Shape(), maxName+17)

	if binary.NativeEndian.Uint16([]byte{1, 0}) == 1 {
		assert.Equal(t, "codec.tree#e8b79af5682c6e24", codecOf[tree](t).Shape(), "a new encoding needs a new version")
	}
}
