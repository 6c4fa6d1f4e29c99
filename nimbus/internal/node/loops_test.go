package node

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestANodeWithoutALeaderDoesNotHurryItsPeers(t *testing.T) {
	simulated(t, func(t rig) {
		nodes := startAll(t, plan(t, 2)...)
		left, gone := nodes[0], nodes[1]
		awaitWhole(t, connect(t, left.File()), 2)
		require.NoError(t, gone.Close())
		await(t, "there is no leader", func() bool { return left.view().Leader == "" })

		hellos := standIn(t, gone)
		await(t, "the peer has been asked three times", func() bool { return len(hellos) >= 3 })
		first, _, third := <-hellos, <-hellos, <-hellos
		assert.Greater(t, third.Sub(first), period)
	})
}

func TestANodeThatStartsWithoutALeaderCalmsDown(t *testing.T) {
	simulated(t, func(t rig) {
		configs := plan(t, 2)
		nodes := startAll(t, configs...)
		require.NoError(t, errors.Join(nodes[1].Close(), nodes[0].Close()))

		hellos := standIn(t, nodes[1])
		ctx, giveUp := context.WithCancel(t.Context())
		var start sync.WaitGroup
		defer start.Wait()
		defer giveUp()
		start.Go(func() {
			_, err := t.start(ctx, configs[0])
			assert.ErrorIs(t, err, context.Canceled)
		})
		var last time.Time
		steady := 0
		await(t, "two looks in a row have come a period after the last", func() bool {
			for steady < 2 && len(hellos) > 0 {
				at := <-hellos
				if steady++; last.IsZero() || at.Sub(last) < period {
					steady = 0
				}
				last = at
			}
			return steady == 2
		})
	})
}

// standIn answers in the place of a node that has stopped, and tells when it was asked.
func standIn(t rig, gone *Daemon) <-chan time.Time {
	hellos := make(chan time.Time, 1000)
	p := &peering{system: gone.system, token: gone.peering.token, tls: gone.peering.tls, greet: func(hello) greeting {
		hellos <- time.Now()
		return greeting{}
	}}
	require.NoError(t, p.listen(gone.listen))
	t.Cleanup(func() {
		assert.NoError(t, p.Close())
		p.serving.Wait()
	})
	return hellos
}

func TestAStopWaitsForAChangeOfTheMembers(t *testing.T) {
	simulated(t, func(t rig) {
		node := startAll(t, plan(t, 1)...)[0]
		require.NoError(t, node.asLeader(func(r *raft.Raft, _ []member) error {
			node.halt(errClosed)
			assert.Never(t, func() bool { return r.State() == raft.Shutdown }, period, fastPeriod)
			return nil
		}))
		require.NoError(t, node.Close())
		assert.ErrorIs(t, node.asLeader(nil), raft.ErrNotLeader)
	})
}

func TestANodeThatIsStoppingStillSeesItsPeers(t *testing.T) {
	simulated(t, func(t rig) {
		nodes := startAll(t, plan(t, 2)...)
		stopping, stop := context.WithCancel(t.Context())
		stop()
		await(t, "the peer counts as up", func() bool {
			_, err := nodes[0].watch(stopping)
			require.NoError(t, err)
			return (*nodes[0].up.Load())[nodes[1].record().ID]
		})
	})
}
