package exchange

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSeveralSendersOfSlowCallsUseTheOtherWorkersToo(t *testing.T) {
	for _, c := range []struct {
		senders int
		each    time.Duration
		picks   []int
	}{
		{1, 10 * time.Millisecond, []int{50, 50, 0, 0}},
		{4, 10 * time.Microsecond, []int{50, 50, 0, 0}},
		{4, 10 * time.Millisecond, []int{25, 25, 25, 25}},
	} {
		r, budgets := shuffler(t, []int{1, 1, 2, 2}, 1, nil)
		r.edge.Sender.Local = c.senders
		pacer := budgets.NewPacer(1)
		pacer.Add(1000, 1000*c.each)
		picks := make([]int, len(r.channels))
		for range 100 {
			r.shuffle(1)
			picks[r.cursor]++
		}
		assert.Equal(t, c.picks, picks, "%d senders, and calls of %v", c.senders, c.each)
	}
}

func TestQuickCallsStayInTheirWorkerUntilItFallsBehind(t *testing.T) {
	const near, far = 0, 1
	for _, c := range []struct {
		each                 time.Duration
		tuples, unread, want int
	}{
		{50 * time.Nanosecond, 1024, 2000, near},
		{50 * time.Nanosecond, 1024, 2100, far},
		{50 * time.Nanosecond, 1, 10, far},
		{50 * time.Microsecond, 4, 3, far},
	} {
		r, budgets := shuffler(t, []int{1, 2}, 1, nil)
		pacer := budgets.NewPacer(1)
		pacer.Add(100_000, 100_000*c.each)
		r.channels[near].unread.tuples.Store(int64(c.unread))
		r.shuffle(c.tuples)
		assert.Equal(t, c.want, r.cursor, "%+v", c)
	}
}
