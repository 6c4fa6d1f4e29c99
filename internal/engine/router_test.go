package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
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
