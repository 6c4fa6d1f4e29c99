package node

import (
	"io"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/system"
)

func TestReplicationIsNotPipelined(t *testing.T) {
	t.Parallel()
	p := &peering{system: system.Real}
	require.NoError(t, p.listen(address{Host: "127.0.0.1"}))
	transport := newTransport(p)
	_, err := transport.AppendEntriesPipeline("follower", "")
	assert.ErrorIs(t, err, raft.ErrPipelineReplicationNotSupported)
	assert.NoError(t, transport.Close())
	p.serving.Wait()
}

// slowTerms holds up the write of a new term.
type slowTerms struct {
	*raft.InmemStore
	term           uint64
	writing, allow chan struct{}
}

func (s slowTerms) SetUint64(key []byte, value uint64) error {
	if value == s.term {
		close(s.writing)
		<-s.allow
	}
	return s.InmemStore.SetUint64(key, value)
}

func TestRaftsShutdownWaitsForAHeartbeatThatWrites(t *testing.T) {
	t.Parallel()
	e := newEnds(t)
	follower := member{ID: "follower", Address: e.place()}
	p := e.open(follower.Address, nil)
	p.self = follower
	store := slowTerms{InmemStore: raft.NewInmemStore(), term: 7, writing: make(chan struct{}), allow: make(chan struct{})}
	conf := raft.DefaultConfig()
	conf.LocalID, conf.LogOutput = raft.ServerID(follower.ID), io.Discard
	r, err := raft.NewRaft(conf, &raft.MockFSM{}, store, store, raft.NewInmemSnapshotStore(), newTransport(p))
	require.NoError(t, err)

	var running sync.WaitGroup
	defer running.Wait()
	defer close(store.allow)
	leader := newTransport(e.open(e.place(), nil))
	defer func() { assert.NoError(t, leader.Close()) }()
	running.Go(func() {
		header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("leader"), Addr: []byte("leader")}
		heartbeat := raft.AppendEntriesRequest{RPCHeader: header, Term: store.term}
		// The follower may stop before it answers.
		_ = leader.AppendEntries(conf.LocalID, follower.raftAddress(), &heartbeat, new(raft.AppendEntriesResponse))
	})
	<-store.writing

	var down atomic.Bool
	running.Go(func() {
		assert.NoError(t, r.Shutdown().Error())
		down.Store(true)
	})
	assert.Never(t, down.Load, period, fastPeriod)
}
