package engine_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gale-stream/gale/internal/broker"
	"github.com/gale-stream/gale/internal/checkpoint"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/link"
	"github.com/gale-stream/gale/internal/rig"
	"github.com/gale-stream/gale/internal/stats"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/topology"
)

// mortals are workers over NATS that can be killed and replaced, as nimbus would have it done.
type mortals struct {
	t            require.TestingT
	server       *broker.Server
	program      *engine.Program
	placement    []int
	workers      []*engine.Worker
	meshes       []closing
	incarnations []uint64
	buried       stats.Snapshot
	store        rig.Store
	*rig.Committer
}

// startMortals starts three workers.
func startMortals(t require.TestingT, placement []int, build func(*topology.Builder), settings ...topology.Setting) *mortals {
	const workers = 3
	built, err := topology.Build("test", build, append(settings, topology.Workers(workers), topology.EpochLength(10*ms))...)
	require.NoError(t, err)
	server, err := broker.Start(broker.Options{})
	require.NoError(t, err)
	m := &mortals{
		t: t, server: server, program: (*engine.Program)(built), placement: placement,
		workers: make([]*engine.Worker, workers), meshes: make([]closing, workers), incarnations: make([]uint64, workers),
	}
	m.launch(checkpoint.Record{}, 0, 1, 2)
	m.Committer = rig.Commit(m.workers)
	return m
}

func (m *mortals) close() {
	for i, w := range m.workers {
		w.Close()
		m.meshes[i].Close()
	}
	m.server.Close()
}

func (m *mortals) finish() {
	for i, w := range m.workers {
		select {
		case <-w.Done():
			require.NoError(m.t, w.Err())
		case <-time.After(time.Minute):
			require.Fail(m.t, fmt.Sprintf("worker %d never finished: %+v", i, m.ledger()))
		}
	}
}

func (m *mortals) launch(from checkpoint.Record, indexes ...int) {
	for _, i := range indexes {
		conn, err := m.server.Connect("worker")
		require.NoError(m.t, err)
		mesh, err := link.Open(link.Config{
			Data: conn, Control: conn, Subject: "test", Self: i, Peers: len(m.workers),
			Incarnation: m.incarnations[i], Incarnations: slices.Clone(m.incarnations),
		})
		require.NoError(m.t, err)
		w, err := engine.New(engine.Config{
			Program: m.program, Placement: m.placement, Self: i, Network: mesh, Incarnation: m.incarnations[i], Credit: 8, Store: &m.store, From: from,
		})
		require.NoError(m.t, err)
		require.NoError(m.t, mesh.Listen(func(from int, msg []byte) { _ = w.Receive(from, msg) }))
		m.workers[i], m.meshes[i] = w, closing{mesh, conn.Close}
	}
	var opening errgroup.Group
	for _, i := range indexes {
		opening.Go(func() error { return m.workers[i].Open(context.Background()) })
	}
	require.NoError(m.t, opening.Wait())
	for _, i := range indexes {
		m.workers[i].Start()
	}
}

func (m *mortals) kill(victims ...int) {
	m.Hold(true)
	defer m.Hold(false)
	for _, i := range victims {
		m.meshes[i].Close()
		m.workers[i].Close()
		last := m.workers[i].Snapshot()
		last.Bury(0)
		m.buried.Add(&last)
		m.incarnations[i]++
	}
	for survivor := range m.workers {
		for _, i := range victims {
			if !slices.Contains(victims, survivor) {
				m.meshes[survivor].Replace(i, m.incarnations[i])
				m.workers[survivor].Replaced(i)
			}
		}
	}
	from, _ := m.Committed()
	m.launch(from, victims...)
	for _, i := range victims {
		m.Replace(i, m.workers[i])
	}
}

func (m *mortals) ledger() outcome.Ledger {
	sum := m.buried.Ledger
	for _, w := range m.workers {
		sum = sum.Plus(w.Snapshot().Ledger)
	}
	return sum
}
