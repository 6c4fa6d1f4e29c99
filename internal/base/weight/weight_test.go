package weight_test

import (
	"bytes"
	"maps"
	"math/big"
	"slices"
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
	size := int(unsafe.Sizeof(*r)) + len(r.Name) + 4*len(r.Counts) + len(r.Pair[0]) + len(r.Pair[1]) + 16*len(r.Sums) + r.Next.want()
	for _, tag := range r.Tags {
		size += text + len(tag)
	}
	for k, v := range r.Labels {
		size += 2*text + len(k) + len(v)
	}
	return size
}

// small reports whether a record is weighed whole, and not by a sample.
func small(r record) bool {
	members := 0
	for at := &r; at != nil; at = at.Next {
		if members += 3 + len(at.Tags) + 2*len(at.Labels); len(at.Tags) > 64 || len(at.Labels) > 16 {
			return false
		}
	}
	return members < 256
}

func TestAllThatATupleRefersToIsWeighed(t *testing.T) {
	scale := weight.For[record]()
	rapid.Check(t, func(t *rapid.T) {
		records, extra := rapid.SliceOfN(rapid.Make[record]().Filter(small), 0, 4).Draw(t, "records"), 0
		for i := range records {
			records[i].Name = strings.Repeat("x", rapid.IntRange(0, 3*weight.Unit).Draw(t, "name"))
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

func TestLibraryTypesHaveAFairWeight(t *testing.T) {
	message, err := structpb.NewStruct(map[string]any{"text": strings.Repeat("x", 1<<20)})
	require.NoError(t, err)
	assert.InDelta(t, proto.Size(message), bytesOf(message), 500)
	assert.InDelta(t, 1<<20, bytesOf(new(big.Int).Lsh(big.NewInt(1), 8<<20)), 100)
}

// cache marshals itself under a lock that no field shows.
type cache struct {
	Entries map[int]string
	hidden  map[int]string
	next    *string
	held    any
	buffer  bytes.Buffer
}

func (*cache) MarshalBinary() ([]byte, error) { return nil, nil }
func (*cache) UnmarshalBinary([]byte) error   { return nil }

func TestOnlyTheLengthsInATypeThatMarshalsItselfAreRead(t *testing.T) {
	text := strings.Repeat("x", 1000)
	c := &cache{Entries: map[int]string{0: text}, hidden: map[int]string{0: text}, next: &text, held: text}
	c.buffer.WriteString(text)
	want := int(unsafe.Sizeof(c)+unsafe.Sizeof(*c)) + len(text)
	var changing sync.WaitGroup
	changing.Go(func() {
		for i := range 10_000 {
			c.Entries[i], c.hidden[i] = text, text
			c.buffer.Truncate(len(text))
		}
	})
	for range 1000 {
		assert.Equal(t, want, bytesOf(c))
	}
	changing.Wait()
}

func TestCyclesEnd(t *testing.T) {
	type node struct {
		Parent   *node
		Children []*node
		Text     string
	}
	root := &node{Text: strings.Repeat("x", 1000)}
	for range 100 {
		root.Children = append(root.Children, &node{Parent: root})
	}
	assert.Equal(t, 1000+101*int(unsafe.Sizeof(root)+unsafe.Sizeof(*root)), bytesOf(root))

	type fork struct{ Left, Right *fork }
	var paths *fork
	for range 100 {
		paths = &fork{paths, paths}
	}
	assert.Less(t, bytesOf(paths), 20_000, "there are 2^100 paths")
}

func table(rows int) map[int]string {
	m := map[int]string{}
	for i := range rows {
		m[i] = strings.Repeat("x", 90+i%21)
	}
	return m
}

func TestWhatIsLongIsEstimated(t *testing.T) {
	const rows = 10_000
	m := table(rows)
	texts := slices.Collect(maps.Values(m))
	assert.InEpsilon(t, rows*124, bytesOf(m), 0.1)
	assert.InEpsilon(t, rows*116, bytesOf(texts), 0.1)
	assert.InEpsilon(t, 100*rows*116, bytesOf(slices.Repeat([][]string{texts}, 100)), 0.1)
}

func TestMemoryThatAQueueHasJustTakenWeighsNothing(t *testing.T) {
	type order struct {
		Prices map[int]string
		Terms  *record
		Text   string
	}
	var shared weight.Shared
	text, scale := strings.Repeat("x", 1<<20), weight.For[order]()
	extra := func(orders ...order) int { return weight.RunOf(scale, orders).ExtraBeside(&shared) }
	first := order{table(1000), &record{Name: text[1:]}, text}
	assert.InDelta(t, 2048+121, extra(first, first), 12)
	assert.Zero(t, extra(first))
	for i := 2; i < 8; i++ {
		assert.Equal(t, 512, extra(order{Text: text[i:][:512<<10]}), "another address")
	}
	assert.Equal(t, 1024, extra(order{Text: text}), "it is forgotten")
}

// BenchmarkLargeMap reports how many times as long a map of 10,000 entries takes as one of 16.
func BenchmarkLargeMap(b *testing.B) {
	scale, tables := weight.For[map[int]string](), [...]map[int]string{table(16), table(10_000)}
	var took [len(tables)]time.Duration
	for b.Loop() {
		for i := range tables {
			began := time.Now()
			for range 100 {
				weight.Bytes(scale, &tables[i])
			}
			took[i] += time.Since(began)
		}
	}
	b.ReportMetric(float64(took[1])/float64(took[0]), "large/small")
}

func BenchmarkSmallStrings(b *testing.B) {
	scale, words := weight.For[string](), strings.Fields(strings.Repeat("word ", 1024))
	for b.Loop() {
		weight.Extra(scale, words)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(words)), "ns/tuple")
}
