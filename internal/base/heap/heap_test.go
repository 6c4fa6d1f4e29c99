package heap_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/base/heap"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func TestAHeapBehavesLikeAStablySortedSlice(t *testing.T) {
	type pair struct {
		key   int64
		value int
	}
	rapid.Check(t, func(t *rapid.T) {
		var h heap.Heap[int64, int]
		var model []pair
		pushed := 0
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				key := rapid.Int64Range(-5, 5).Draw(t, "key")
				pushed++
				h.Push(key, pushed)
				model = append(model, pair{key, pushed})
				slices.SortStableFunc(model, func(a, b pair) int { return cmp.Compare(a.key, b.key) })
			},
			"pop": func(t *rapid.T) {
				if len(model) == 0 {
					t.Skip()
				}
				_, first := h.Min()
				var popped pair
				popped.key, popped.value = h.Pop()
				require.Equal(t, model[0], popped)
				require.Equal(t, popped.value, first)
				model = model[1:]
			},
			"delete": func(t *rapid.T) {
				n := rapid.IntRange(3, 9).Draw(t, "divisor")
				h.DeleteFunc(func(v int) bool { return v%n == 0 })
				model = slices.DeleteFunc(model, func(p pair) bool { return p.value%n == 0 })
			},
			"": func(t *rapid.T) {
				require.Equal(t, len(model), h.Len())
				require.Len(t, slices.Collect(h.Values()), len(model))
			},
		})
	})
}
