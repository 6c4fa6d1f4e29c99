package story_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/observe/story"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/outcome"
)

func asItIs(text string) string { return text }

func record(id string, second int, text string) *story.Record {
	return &story.Record{ID: id, Trace: trace.Trace{At: time.Unix(int64(second), 0).UTC(), Outcome: outcome.Failed, Error: text}}
}

// deliver moves all of a queue to an archive, and sends each batch twice.
func deliver(q *story.Queue, to *story.Archive, run string) {
	for b := q.Take(asItIs); b != nil; b = q.Take(asItIs) {
		to.Add(run, "worker", b)
		to.Add(run, "worker", b)
	}
}

func TestARecordIsFoundByItsIdAlone(t *testing.T) {
	var q story.Queue
	var a story.Archive
	key, err := story.KeyOf("b").MarshalText()
	require.NoError(t, err)
	mimic := "\n" + string(key) + "{}"
	q.Add(record("a", 1, mimic))
	q.Add(record("b", 2, "first"))
	again := record("b", 3, "second")
	again.Followed = true
	q.Add(again)
	deliver(&q, &a, "run")

	found, gaps := a.Find("run", story.KeyOf("b"), 8)
	require.Len(t, found, 2)
	assert.Equal(t, []string{"second", "first"}, []string{found[0].Error, found[1].Error})
	assert.Zero(t, gaps)
	found, _ = a.Find("run", story.KeyOf("a"), 8)
	assert.Equal(t, []story.Record{*record("", 1, mimic)}, found)
	found, _ = a.Find("run", story.KeyOf("b"), 1)
	assert.Len(t, found, 1)
	found, _ = a.Find("other", story.KeyOf("b"), 8)
	assert.Empty(t, found)

	a.Retain(func(string) bool { return false })
	assert.Zero(t, a.Bytes())
}

func TestNoIdAndOnlyAnExcerptOfAnErrorLeavesAWorker(t *testing.T) {
	var q story.Queue
	q.Add(record("customer-7", 1, "the password is hunter2"))
	for _, page := range q.Take(func(text string) string { return text[:12] }).Pages {
		assert.NotRegexp(t, "customer|hunter", string(page.Lines))
	}
}

func TestAFloodOfMissesIsCountedAndSparesFollowedRoots(t *testing.T) {
	var q story.Queue
	var a story.Archive
	followed := record("followed", 0, "")
	followed.Followed = true
	q.Add(followed)
	const misses = 12_000
	text := strings.Repeat("x", 1<<10)
	for i := range misses {
		if q.Add(record(fmt.Sprint(i), i, text)); i == misses/2 {
			deliver(&q, &a, "run")
		}
	}
	deliver(&q, &a, "run")

	found, gaps := a.Find("run", story.KeyOf("followed"), 8)
	assert.Len(t, found, 1)
	assert.Positive(t, gaps.Dropped)
	assert.Zero(t, gaps.FollowedFrom)
	oldest := int(gaps.MissesFrom.Unix())
	assert.Less(t, oldest, misses-2000)
	for id, want := range map[int]int{oldest - 1: 0, oldest: 1, misses - 1: 1} {
		found, _ = a.Find("run", story.KeyOf(fmt.Sprint(id)), 8)
		assert.Len(t, found, want, id)
	}
}

func TestAnArchiveKeepsToItsBounds(t *testing.T) {
	lines := make([]byte, 1<<20)
	for seed := range uint64(20) {
		random, runs := rand.New(rand.NewPCG(seed, 0)), 1+int(seed)
		var a story.Archive
		for number := range uint64(500) {
			b := story.Batch{Number: number + 1}
			size := 1 + random.IntN(len(lines))
			b.Pages[random.IntN(2)].Lines = lines[:size:size]
			a.Add(fmt.Sprint(random.IntN(runs)), "worker", &b)
			require.LessOrEqual(t, a.Bytes(), min(2*runs*story.MaxKept, story.MaxArchive), "seed %d", seed)
		}
		assert.Greater(t, a.Bytes(), min(2*runs*story.MaxKept, story.MaxArchive)/2, "seed %d", seed)
	}
}

func FuzzABatchFromAWorker(f *testing.F) {
	var q story.Queue
	q.Add(record("a", 1, "wrong"))
	seed, err := json.Marshal(q.Take(asItIs))
	require.NoError(f, err)
	f.Add(seed, "00ff")
	f.Fuzz(func(t *testing.T, data []byte, text string) {
		var key story.Key
		if key.UnmarshalText([]byte(text)) != nil {
			key = story.KeyOf("a")
		}
		var a story.Archive
		if b := new(story.Batch); json.Unmarshal(data, b) == nil {
			a.Add("run", "worker", b)
		}
		found, _ := a.Find("run", key, 2)
		assert.LessOrEqual(t, len(found), 2)
	})
}
