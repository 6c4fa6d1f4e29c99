package engine

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
)

func TestWhatASlowWorkerShufflesAwayIsSpreadOverTheQuickOnes(t *testing.T) {
	const own = 3
	lengths := []time.Duration{4, 4, 4, 5, 5}
	w := &Worker{self: own}
	w.leases.Store(&leases{lengths: [][]time.Duration{lengths}})
	r := router[int]{t: &task{w: w}, edge: new(edge), channels: make([]channel, len(lengths)), open: make([]*batch[int], len(lengths))}
	for i := range r.channels {
		r.channels[i].worker = i
	}
	picks := make([]int, len(lengths))
	for range 3000 {
		for unread := range int64(2) { // its own task is idle, and then not
			r.channels[own].unread.Store(unread)
			r.shuffle()
			picks[r.cursor]++
		}
	}
	assert.InDeltaSlice(t, []int{1000, 1000, 1000, 3000, 0}, picks, 200)
}

func TestAShuffleSplitsOnlyWhatIsWorthSplitting(t *testing.T) {
	for each, want := range map[time.Duration][]int{10: {0, 600}, time.Microsecond: {200, 400}, time.Millisecond: {300, 300}} {
		w, to := new(Worker), new(component)
		w.leases.Store(&leases{byNode: make([]deadline.Lease, 1), lengths: make([][]time.Duration, 1)})
		to.notePace(each)
		r := router[int]{t: &task{w: w}, edge: &edge{to: to, batches: new(sync.Pool)}, channels: make([]channel, 2), open: make([]*batch[int], 2)}
		r.dealToLeastLoaded(cargo[int]{tickets: make([]wire.Ticket, 600), values: make([]int, 600)})
		assert.InDeltaSlice(t, want, []int{r.load(0), r.load(1)}, 40, "with calls of %v", each)
	}
}
