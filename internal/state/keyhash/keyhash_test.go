package keyhash

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func hasher[K comparable](t require.TestingT) func(K) uint64 {
	hash, err := For[K]()
	require.NoError(t, err)
	return hash
}

func hashOf[K comparable](t require.TestingT, key K) uint64 { return hasher[K](t)(key) }

type composite struct {
	day  int8
	Cell uint32
	Name string
	Pos  [2]float32
	On   bool
}

// These values come from the definition in the package's comment, and must never change.
func TestGoldenValues(t *testing.T) {
	assert.Equal(t, uint64(0xe220a8397b1dcdaf), hashOf(t, 0))
	assert.Equal(t, uint64(0xdb6a8a14b294d394), hashOf(t, 5161))
	assert.Equal(t, uint64(0xe4d971771b652c20), hashOf(t, -1))
	assert.Equal(t, uint64(0x910a2dec89025cc1), hashOf(t, true))
	assert.Equal(t, uint64(0xd6dab18e1392608a), hashOf(t, 1.5))
	assert.Equal(t, uint64(0xc72971d82e15bb46), hashOf(t, math.NaN()))
	assert.Equal(t, uint64(0xd70fc1bf09486e5f), hashOf(t, complex(1.5, -2)))
	assert.Equal(t, uint64(0xef46db3751d8e999), hashOf(t, ""))
	assert.Equal(t, uint64(0x44bc2cf5ad770999), hashOf(t, "abc"))
	assert.Equal(t, uint64(0xd0734750fde362b3), hashOf(t, [3]byte{1, 2, 3}))
	assert.Equal(t, uint64(0xcef52674b044655e), hashOf(t, composite{-3, 5161, "abc", [2]float32{1.5, -2}, true}))
	assert.Equal(t, uint64(0), hashOf(t, struct{}{}))

	const hash = 0xe220a8397b1dcdaf
	assert.Equal(t, []int{904, 6, 2}, []int{Group(hash), Task(hash, 7), Second(hash, 7)})
}

func TestNumbersHashByValue(t *testing.T) {
	type cell int16
	rapid.Check(t, func(t *rapid.T) {
		i, u, f := rapid.Int8().Draw(t, "i"), rapid.Uint8().Draw(t, "u"), rapid.Float32().Draw(t, "f")
		for _, got := range []uint64{hashOf(t, i), hashOf(t, cell(i)), hashOf(t, int32(i)), hashOf(t, int(i))} {
			require.Equal(t, hashOf(t, int64(i)), got)
		}
		for _, got := range []uint64{
			hashOf(t, u), hashOf(t, uint16(u)), hashOf(t, uint32(u)), hashOf(t, uint64(u)), hashOf(t, uint(u)), hashOf(t, uintptr(u)),
		} {
			require.Equal(t, hashOf(t, int64(u)), got)
		}
		require.Equal(t, hashOf(t, float64(f)), hashOf(t, f))
		require.Equal(t, hashOf(t, complex(float64(f), 1)), hashOf(t, complex(f, 1)))
	})
	assert.Equal(t, hashOf(t, int64(math.MaxUint32)), hashOf(t, uint32(math.MaxUint32)))
}

func TestEqualKeysHashEqual(t *testing.T) {
	type name string
	minusZero := math.Copysign(0, -1)
	assert.Equal(t, hashOf(t, 0.0), hashOf(t, minusZero))
	assert.Equal(t, hashOf(t, composite{}), hashOf(t, composite{Pos: [2]float32{1: float32(minusZero)}}))
	assert.Equal(t, hashOf(t, "abc"), hashOf(t, name("abc")))
	assert.Equal(t, hashOf(t, composite{Name: "abc"}), hashOf(t, composite{Name: strings.Clone("abc")}))

	type gappy struct {
		_ int64
		A int8
		B int64
	}
	var dirty gappy
	for i, raw := 0, unsafe.Slice((*byte)(unsafe.Pointer(&dirty)), unsafe.Sizeof(dirty)); i < len(raw); i++ {
		raw[i] = 0xff
	}
	dirty.A, dirty.B = 1, 2
	assert.Equal(t, hashOf(t, [2]int{1, 2}), hashOf(t, dirty))
	assert.Equal(t, hashOf(t, 7), hashOf(t, struct{ _, N int64 }{N: 7}))
}

func TestRefusals(t *testing.T) {
	type day time.Time
	type key struct {
		P  *int
		C  [2]chan int
		I  any
		At time.Time
		On day
		_  *int
	}
	_, err := For[key]()
	for _, want := range []string{
		"key.P is a pointer", "key.C[] is a channel", "key.I is an interface",
		"key.At is a time.Time, which holds a pointer (use its Unix()", "key.On is a time.Time",
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.NotContains(t, err.Error(), "key._")
	_, err = For[any]()
	assert.ErrorContains(t, err, "key is an interface")
}

func allocations[K comparable](t *testing.T, key K) float64 {
	hash := hasher[K](t)
	return testing.AllocsPerRun(100, func() { hash(key) })
}

func TestNoAllocation(t *testing.T) {
	assert.Zero(t, allocations(t, 5161))
	assert.Zero(t, allocations(t, "abc"))
	assert.Zero(t, allocations(t, composite{Name: "abc"}))
	assert.Zero(t, allocations(t, [100]string{}))
}

func TestTasksOwnEvenRanges(t *testing.T) {
	for tasks := 1; tasks <= Groups; tasks++ {
		owned, previous := make([]int, tasks), 0
		for group := range uint64(Groups) {
			first, last := group<<54, group<<54|(1<<54-1)
			task := Task(first, tasks)
			if task < previous || task != Task(last, tasks) {
				t.Fatalf("with %d tasks, group %d is split or out of order", tasks, group)
			}
			owned[task]++
			previous = task
		}
		for task, n := range owned {
			if n != Groups/tasks && n != Groups/tasks+1 {
				t.Fatalf("task %d of %d owns %d groups", task, tasks, n)
			}
		}
	}
}

func TestSecondIsAnotherTask(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hash, tasks := rapid.Uint64().Draw(t, "hash"), rapid.IntRange(2, Groups).Draw(t, "tasks")
		second := Second(hash, tasks)
		require.NotEqual(t, Task(hash, tasks), second)
		require.True(t, second >= 0 && second < tasks)
		require.Zero(t, Second(hash, 1))
	})
}

func TestRegularKeysSpreadEvenly(t *testing.T) {
	const tasks, each = 4, 4000
	ints, pairs, texts := hasher[int](t), hasher[[2]int](t), hasher[string](t)
	for name, hash := range map[string]func(int) uint64{
		"consecutive": ints,
		"strided":     func(i int) uint64 { return ints(i << 10) },
		"grid":        func(i int) uint64 { return pairs([2]int{i / 200, i % 200}) },
		"text":        func(i int) uint64 { return texts(strconv.Itoa(i)) },
	} {
		counts := map[[2]int]int{}
		for i := range tasks * (tasks - 1) * each {
			counts[[2]int{Task(hash(i), tasks), Second(hash(i), tasks)}]++
		}
		for choice, n := range counts {
			assert.InEpsilon(t, each, n, 0.07, "%s keys, tasks %v", name, choice)
		}
	}
}

func BenchmarkHash(b *testing.B) {
	benchmark(b, "int", 5161)
	benchmark(b, "uint16", uint16(5161))
	benchmark(b, "string", "internet")
	benchmark(b, "pair", struct{ Day, Cell int32 }{16010, 5161})
}

func benchmark[K comparable](b *testing.B, name string, key K) {
	hash := hasher[K](b)
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			hash(key)
		}
	})
}
