package link

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestReceiptsWaitOnlyWhenTheyComeThickAndFast(t *testing.T) {
	var p pace
	now := time.Unix(1, 0)
	for range 100 {
		now = now.Add(receiptGap)
		assert.Zero(t, p.reserve(now))
	}
	now = now.Add(time.Hour)
	for range receiptBurst {
		assert.Zero(t, p.reserve(now))
	}
	assert.Equal(t, receiptGap, p.reserve(now))
}

func TestHeldReceiptsArriveInOrderWithNothingBehindThem(t *testing.T) {
	r := newRig(t, 2, false)
	m, in := r.open(0), listen(t, r.open(1))
	var want [][]byte
	for i := range 50 {
		want = append(want, message(i, 20))
		if i%7 == 3 {
			m.Send(1, true, want[i])
			continue
		}
		out := &m.peer(1).out[laneUrgent]
		out.mu.Lock()
		out.pace.spent = time.Now() // so that it is held
		out.mu.Unlock()
		m.SendReceipt(1, want[i])
		if i%5 == 0 {
			in.expect(t, 0, want...)
		}
	}
	in.expect(t, 0, want...)
}
