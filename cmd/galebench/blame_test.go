package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBlameCountsACrashAsWrong(t *testing.T) {
	r := newBlameResult()
	var progress strings.Builder
	r.add(playedSeed{1, []byte("=== ATTR  TestSeeds/1 cause hot_key\n=== ATTR  TestSeeds/1 steady 1\nPASS\n"), false}, &progress)
	r.add(playedSeed{2, []byte("=== ATTR  TestSeeds/2 cause hot_key\npanic: oops\n"), true}, &progress)
	assert.Equal(t, map[string]blameScore{"hot_key": {Seeds: 2, Right: 1, Steady: 1}}, r.ByCause)
	assert.Equal(t, []int64{2}, r.Wrong)
	assert.Contains(t, r.text(), "1 of 2 seeds (50.0%)")
	assert.Contains(t, progress.String(), "panic: oops")
}
