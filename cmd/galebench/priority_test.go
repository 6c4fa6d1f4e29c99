package main

import (
	"io"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestArrivalsAndClassesAreAsStated(t *testing.T) {
	const n = 1_000_000
	due, classes, squares := burstyArrivals(n, n*time.Millisecond, 1), map[int]int{}, 0.0
	for i := 1; i < n; i++ {
		squares += math.Pow(millis(due[i]-due[i-1])-1, 2)
		classes[classOf(newItem(i))]++
	}
	assert.InEpsilon(t, variation, math.Sqrt(squares/n), 0.02)
	assert.InEpsilon(t, n/1000, classes[urgent], 0.1)
	assert.InEpsilon(t, n/200, classes[medium], 0.1)
}

func TestPriorityRunsAndDropsNothing(t *testing.T) {
	r, err := (&priorities{steps: 20_000, peak: 10 * time.Millisecond, length: 50 * time.Millisecond}).measure(t.Context(), io.Discard)
	require.NoError(t, err)
	assert.Positive(t, r.(*priorityResult).Classes[2].Tuples)
	assert.Contains(t, r.text(), "Nothing was dropped")
}
