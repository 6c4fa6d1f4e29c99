package service_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// holding returns a worker that stands by and listens, with its port.
func holding(t *testing.T) (w *engine.Worker, port *service.Port[job, string]) {
	built, err := topology.Build("test", func(b *topology.Builder) { port = addJobs(b, topology.Parallelism(2)) }, topology.Workers(1))
	require.NoError(t, err)
	program, network := (*engine.Program)(built), rig.Memory(1, nil)[0]
	s := program.Spec()
	w, err = engine.New(engine.Config{Program: program, Placement: make([]int, len(s.Tasks())), Network: network, Standby: true})
	require.NoError(t, err)
	require.NoError(t, network.Listen(func(from int, msg []byte) { _ = w.Receive(from, msg) }))
	t.Cleanup(func() { w.Close(); network.Close() })
	require.NoError(t, w.Open(t.Context()))
	w.Listen()
	require.NoError(t, w.AwaitListening(t.Context()))
	require.NoError(t, w.Restore(t.Context(), checkpoint.Record{}))
	return w, port
}

// hold asks, and returns once the request waits.
func hold(ctx context.Context, port *service.Port[job, string]) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := port.Ask(ctx, quick(1))
		ended <- err
	}()
	synctest.Wait()
	return ended
}

func TestAHeldRequestIsAnsweredByAWorkerThatDrainsBeforeItStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, port := holding(t)
		ended := hold(within(t, time.Second), port)
		w.Drain()
		synctest.Wait()
		w.Start()
		assert.NoError(t, <-ended)
		<-w.Done()
		assert.Equal(t, outcome.Ledger{Emitted: 1, Complete: 1}, w.Snapshot().Ledger)
	})
}

func TestAHeldRequestThatRunsOutOfTimeIsAMiss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, port := holding(t)
		a, err := port.Fallback(func(spout.Root[job]) string { return "later" }).Ask(within(t, 100*ms), quick(1))
		require.NoError(t, err)
		assert.Equal(t, []any{"later", outcome.Expired}, []any{a.Value, a.Outcome})
		time.Sleep(time.Second)
		w.Start()
		w.Drain()
		<-w.Done()
		assert.Equal(t, outcome.Ledger{Emitted: 1, Expired: 1}, w.Snapshot().Ledger)
	})
}

func TestAHeldRequestIsRefusedByAWorkerThatNeverStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, port := holding(t)
		ended := hold(within(t, time.Second), port)
		w.Close()
		assert.ErrorIs(t, <-ended, service.ErrUnavailable)
	})
}
