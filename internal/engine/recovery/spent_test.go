package recovery

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// loop delivers a worker's control messages at once, and counts them.
type loop struct {
	wire.Network
	t       *testing.T
	self    int
	workers []*Peers
	sent    *int
}

func (l loop) Send(to int, _ bool, msg []byte) {
	c, err := wire.ReadControl(msg)
	require.NoError(l.t, err)
	require.True(l.t, l.workers[to].Receive(l.self, c))
	*l.sent++
}

func (l loop) SendExpress(to int, msg []byte) { l.Send(to, false, msg) }
func (l loop) SendReceipt(to int, msg []byte) { l.Send(to, true, msg) }

// trio returns three workers with one task each, and their count of messages.
func trio(t *testing.T) ([]*Peers, *int) {
	g := &graph.Graph{Spec: &spec.Spec{Workers: 3}, Placement: []int{0, 1, 2}, ByTask: make([]*graph.Component, 3)}
	workers, sent := make([]*Peers, 3), new(int)
	for i := range workers {
		workers[i] = NewPeers(g, &Origin{}, nil, loop{t: t, self: i, workers: workers, sent: sent}, true)
	}
	return workers, sent
}

func TestWhatIsSpentTravelsOnAndIsForgottenOnceItHasCommitted(t *testing.T) {
	w, sent := trio(t)
	w[0].Spent(0, 4, []uint64{7, 8, 7})
	w[0].Spent(0, 5, []uint64{8})
	for range 2 {
		w[0].Spent(0, 5, []uint64{8})
		w[0].SendFrontiers(1, false)
		w[0].SendFrontiers(1, true)
		w[1].SendFrontiers(2, false)
		w[1].SendFrontiers(0, false)
	}
	assert.Equal(t, 3, *sent, "once on each lane, and never back")
	assert.Len(t, w[2].spent.notices, 2)
	assert.Equal(t, map[uint64]bool{7: true, 8: true}, w[2].SpentSince(0, 3))
	assert.Equal(t, map[uint64]bool{8: true}, w[2].SpentSince(0, 4))

	w[2].Commit(5)
	assert.Empty(t, w[2].bequest(0))
	assert.Empty(t, w[2].spent.known)
	assert.False(t, w[2].Receive(1, &wire.Control{Spent: []wire.Spent{{SpentID: wire.SpentID{Task: 3}}}}))
}

func TestPastItsBoundAllOfATasksStateIsSpent(t *testing.T) {
	w, _ := trio(t)
	w[0].spent.weights[0] = maxSpent - 1
	w[0].Spent(0, 1, []uint64{7, 8, 9})
	w[0].Spent(0, 1, []uint64{10})
	assert.Equal(t, map[uint64]bool{7: true, wire.EveryMark: true}, w[0].SpentSince(0, 0))
}
