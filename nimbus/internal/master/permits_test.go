package master

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/topology"
)

// slowLog is a raft log whose writes wait while it is stuck.
type slowLog struct {
	raft.LogStore
	stuck, waits atomic.Bool
}

func (l *slowLog) wrap(store raft.LogStore) raft.LogStore {
	l.LogStore = store
	return l
}

func (l *slowLog) StoreLogs(entries []*raft.Log) error {
	for l.stuck.Load() {
		l.waits.Store(true)
		time.Sleep(control.Period)
	}
	return l.LogStore.StoreLogs(entries)
}

// startNodes starts a leader with the given log, and its followers. It returns what cuts the leader off from those.
func (c *cluster) startNodes(followers int, log *slowLog) (cutOff func()) {
	address, own := raft.NewInmemTransport("leader")
	c.Node = c.startNode(Config{ID: "leader", Transport: own, SupervisorTimeout: control.SupervisorTimeout, wrapLog: log.wrap})
	require.Eventually(c.t, func() bool { return c.raft.State() == raft.Leader }, time.Minute, control.Period)
	for i := range followers {
		id := fmt.Sprint("follower", i)
		to, other := raft.NewInmemTransport(raft.ServerAddress(id))
		own.Connect(to, other)
		other.Connect(address, own)
		c.startNode(Config{ID: raft.ServerID(id), Transport: other, Join: true})
		require.NoError(c.t, c.raft.AddVoter(raft.ServerID(id), to, 0, 0).Error())
	}
	return own.DisconnectAll
}

// whileTheLogIsStuck runs a topology, and calls during once the leader waits for its disk. runs tells whether
// the topology makes calls for the next second.
func whileTheLogIsStuck(t *testing.T, followers int, during func(t *testing.T, runs func() bool, cutOff func()), after func(*cluster)) {
	onBroker(t, func(t *testing.T, c *cluster) {
		var log slowLog
		cutOff := c.startNodes(followers, &log)
		var calls atomic.Int64
		c.start(2, func(b *topology.Builder) {
			topology.AddSink(b, "sink", relayed(b, time.Second/4, 1).Shuffle(), bolt.Each(func(int64) error { calls.Add(1); return nil }))
		})
		c.await("job", func(s control.Status) bool { return s.Checkpoint.Epoch > 0 })

		log.stuck.Store(true)
		defer log.stuck.Store(false)
		require.Eventually(t, log.waits.Load, time.Minute, control.Period)
		during(t, func() bool {
			before := calls.Load()
			time.Sleep(time.Second)
			return calls.Load() > before
		}, cutOff)
		log.stuck.Store(false)
		after(c)
	})
}

func TestASlowLogSuspendsNoWorker(t *testing.T) {
	for _, followers := range []int{0, 2} {
		whileTheLogIsStuck(t, followers, func(t *testing.T, runs func() bool, _ func()) {
			for second := range 12 {
				require.True(t, runs(), "after %d s, with %d followers", second, followers)
			}
		}, func(c *cluster) {
			before := c.await("job", running)
			assert.Zero(c.t, before.Restarts)
			c.recovers(before)
		})
	}
}

// Raft cannot step down while it waits for its disk, and the others may be electing a leader.
func TestALeaderWithASlowLogGrantsNoPermitOnceItIsCutOff(t *testing.T) {
	whileTheLogIsStuck(t, 2, func(t *testing.T, runs func() bool, cutOff func()) {
		require.True(t, runs())
		cutOff()
		time.Sleep(electionTimeout + control.PermitTerm)
		assert.False(t, runs())
	}, func(*cluster) {})
}
