package queue_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/engine/queue"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func TestRankIsByPriorityAndThenByAge(t *testing.T) {
	assert.True(t, queue.Rank{Priority: 110, Since: 2}.Before(queue.Rank{Priority: 100, Since: 1}))
	assert.True(t, queue.Rank{Priority: 5, Since: 1}.Before(queue.Rank{Priority: 5, Since: 2}))
	assert.False(t, queue.Rank{Since: 1}.Before(queue.Rank{Since: 1}))
}

func TestAgeingGivesOverdueTuplesEveryOtherTurn(t *testing.T) {
	a := queue.Ageing{After: time.Second}
	var turns []bool
	for _, waited := range []time.Duration{0, 999, 1000, 2000, 2000, 2000, 2000, 10, 10} {
		turns = append(turns, a.OldestFirst(waited*time.Millisecond))
	}
	assert.Equal(t, []bool{false, false, true, false, true, false, true, false, false}, turns)
}

func TestARankedQueueKnowsItsFirstAndItsOldest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type item struct{ priority, number int }
		var q queue.Ranked[item]
		var model []item // oldest first
		for number := range 60 {
			switch choice := rapid.IntRange(0, 3).Draw(t, "choice"); {
			case choice > 1 || len(model) == 0:
				next := item{rapid.IntRange(1, 3).Draw(t, "priority"), number}
				q.Push(queue.Rank{Priority: uint32(next.priority)}, next)
				model = append(model, next)
			case choice == 0:
				require.Equal(t, model[0], q.Remove(q.Oldest()))
				model = model[1:]
			default:
				first := slices.MaxFunc(model, func(a, b item) int { return a.priority - b.priority })
				require.Equal(t, first, q.Remove(q.First()))
				model = slices.DeleteFunc(model, func(i item) bool { return i == first })
			}
			require.Equal(t, len(model), q.Len())
		}
	})
}

func TestASendersLastReportStandsForLaterEpochs(t *testing.T) {
	b := queue.NewBarrier(2, func(a, b int) int { return a + b })
	b.Report(0, 1, true, 10)
	assert.False(t, b.Reached())
	b.Report(1, 2, false, 1) // a replacement's, which stands for epochs 1 and 2
	for _, want := range []int{11, 1} {
		require.True(t, b.Reached())
		sum, last := b.Peek()
		assert.Equal(t, want, sum)
		assert.False(t, last)
		b.Pass()
	}
	assert.False(t, b.Reached())
	b.Report(1, 3, true, 5)
	sum, last := b.Peek()
	assert.Equal(t, 5, sum)
	assert.True(t, last)
}
