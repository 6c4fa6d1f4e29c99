package node

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control/roster"
)

func TestTheStoreComesBackOnceTheDisksHaveRoom(t *testing.T) {
	simulated(t, func(t rig) {
		configs := plan(t, 3)
		nodes := startAll(t, configs...)
		conn := connect(t, nodes[0].File())
		awaitWhole(t, conn, 3)
		early, worker := upload(t, conn), workerOn(t, nodes[0].File())

		t.world.SetDiskFull(configs[0].Advertise, true)
		require.ErrorIs(t, nodes[0].ready(), errDiskFull)
		worker.check(worker.put("state"), "state")
		await(t, "its copy does not count", func() bool {
			v, _ := roster.Ask(t.Context(), conn)
			return v.Copies == 2
		})
		assert.NoError(t, nodes[1].ready())

		t.world.SetDiskFull(configs[1].Advertise, true)
		time.Sleep(mendDelay) // until JetStream has stopped
		_, err := worker.Put(bounded(t), 2, []byte("too much"))
		require.Error(t, err)
		for _, cfg := range configs[:2] {
			t.world.SetDiskFull(cfg.Advertise, false)
		}
		require.ErrorIs(t, nodes[0].ready(), errStoreOff)
		awaitWhole(t, conn, 3)
		await(t, "all are ready", func() bool { return errors.Join(nodes[0].ready(), nodes[1].ready()) == nil })
		worker.check(worker.put("later"), "later")
		early.check(t, conn)
	})
}
