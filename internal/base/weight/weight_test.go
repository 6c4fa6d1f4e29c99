package weight_test

import (
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/base/weight"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func bytesOf[T any](v T) int { return weight.Bytes(weight.For[T](), &v) }

func TestATypeOfFixedSizeNeedsAScaleOnlyIfItIsLarge(t *testing.T) {
	assert.Nil(t, weight.For[struct {
		At   time.Time
		Sums [4]float64
	}]())
	assert.Equal(t, 3*5, weight.Extra(weight.For[[5 * weight.Unit]byte](), make([][5 * weight.Unit]byte, 3)))
}

type record struct {
	Name   string
	Counts []int32
	Tags   []string
	Pair   [2][]byte
	Labels map[string]string
	Sums   map[int64]int64
	Next   *record
}

// want is the size of a record, worked out by hand.
func (r *record) want() int {
	const text = int(unsafe.Sizeof(""))
	if r == nil {
		return 0
	}
	bytes := int(unsafe.Sizeof(*r)) + len(r.Name) + 4*len(r.Counts) + len(r.Pair[0]) + len(r.Pair[1]) + 16*len(r.Sums) + r.Next.want()
	for _, tag := range r.Tags {
		bytes += text + len(tag)
	}
	for k, v := range r.Labels {
		bytes += 2*text + len(k) + len(v)
	}
	return bytes
}

func TestAllThatATupleRefersToIsWeighed(t *testing.T) {
	scale := weight.For[record]()
	rapid.Check(t, func(t *rapid.T) {
		records, extra := rapid.SliceOfN(rapid.Make[record](), 0, 4).Draw(t, "records"), 0
		for i := range records {
			records[i].Name = strings.Repeat("x", rapid.IntRange(0, 3*weight.Unit).Draw(t, "name"))
			if next := records[i].Next; next != nil { // at a great depth, what is shared counts once
				next.Next = nil
			}
			require.Equal(t, records[i].want(), weight.Bytes(scale, &records[i]))
			extra += records[i].want() / weight.Unit
		}
		require.Equal(t, extra, weight.Extra(scale, records))
	})
}

func TestOnlyWholeUnitsOfEachTupleAreExtra(t *testing.T) {
	small, large := strings.Repeat("x", 1000), strings.Repeat("x", 1<<20)
	assert.Equal(t, 1024, weight.Extra(weight.For[string](), []string{small, small, large, small}))
}

func TestATypeThatMarshalsItselfIsWeighedByItsInsides(t *testing.T) {
	large := strings.Repeat("x", 1<<20)
	type document struct{ fields map[string]any }
	assert.InDelta(t, 2<<20, bytesOf(document{map[string]any{"a": []any{large, 1}, "b": &large, "c": nil}}), 500)

	message, err := structpb.NewStruct(map[string]any{"text": large})
	require.NoError(t, err)
	assert.InDelta(t, proto.Size(message), bytesOf(message), 500)
}

func TestWhatALockGuardsIsNotRead(t *testing.T) {
	type cache struct {
		_       sync.Mutex
		entries map[int]string
	}
	assert.Less(t, bytesOf(&cache{entries: map[int]string{1: strings.Repeat("x", 1000)}}), 100)
}

func TestCyclesEnd(t *testing.T) {
	type node struct {
		parent   *node
		children []*node
		text     string
	}
	root := &node{text: strings.Repeat("x", 1000)}
	for range 100 {
		root.children = append(root.children, &node{parent: root})
	}
	assert.Less(t, bytesOf(root), 30_000)

	loop := map[string]any{}
	loop["self"] = loop
	assert.Less(t, bytesOf(loop), 1000)
}

func BenchmarkSmallStrings(b *testing.B) {
	scale, words := weight.For[string](), strings.Fields(strings.Repeat("word ", 1024))
	for b.Loop() {
		weight.Extra(scale, words)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(words)), "ns/tuple")
}
