package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFaultsAddsUpItsSeeds(t *testing.T) {
	const (
		passed  = "=== RUN   TestSeeds/1\n=== ATTR  TestSeeds/1 faults 11\n=== ATTR  TestSeeds/1 violations 0\nPASS\n"
		broken  = "=== ATTR  TestSeeds/2 faults 10\n=== ATTR  TestSeeds/2 violations 2\n    a row is wrong\nFAIL\n"
		crashed = "=== RUN   TestSeeds/3\npanic: boom\n"
	)
	var r faultsResult
	var progress strings.Builder
	r.add(playedSeed{1, []byte(passed), false}, &progress)
	assert.NoError(t, r.wrong())
	assert.Empty(t, progress.String())

	r.add(playedSeed{2, []byte(broken), true}, &progress)
	r.add(playedSeed{3, []byte(crashed), true}, &progress)
	assert.Equal(t, faultsResult{Seeds: 3, Faults: 21, Violations: 3, Failed: []int64{2, 3}}, r)
	assert.EqualError(t, r.wrong(), "these seeds failed: [2 3]")
	assert.Equal(t, "seed 2 failed:\n"+broken+"\nseed 3 failed:\n"+crashed+"\n", progress.String())
}
