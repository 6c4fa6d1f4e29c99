package keyhash

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestALocalHashCountsUpWithinARunOfIntegers(t *testing.T) {
	type padded struct {
		At  int64
		Key int32
	}
	one, two := NewLocal[int](), NewLocal[padded]()
	seen := map[uint64]bool{}
	for n := -4 * Run; n < 4*Run; n++ {
		start := n &^ (Run - 1)
		assert.Equal(t, one.Of(start)+uint64(n-start), one.Of(n))
		for at := range int64(3) {
			hash := two.Of(padded{at, int32(n)})
			assert.Equal(t, two.Of(padded{at, int32(start)})+uint64(n-start), hash)
			seen[hash] = true
		}
	}
	assert.Len(t, seen, 3*8*Run)
}

func TestOtherKeysHaveNoRuns(t *testing.T) {
	text, three, small := NewLocal[string](), NewLocal[[3]int64](), NewLocal[int8]()
	assert.False(t, text.HasRuns() || three.HasRuns() || small.HasRuns())
	assert.NotEqual(t, three.Of([3]int64{1, 2, 3}), three.Of([3]int64{1, 4, 3}))
}
